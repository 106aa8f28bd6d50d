/* One rank exits, and another ends a moment later in a way that sends no notice.
 * want: 3; exit; culprits 2
 * says: rank 2 on \S+ exited with status 3
 */
#define FAILS (rank > 0)
#include "failure.h"

static void step(void)
{
	if (rank == 2)
		MPI_Send(out, 1, MPI_INT, 1, 0, WORLD), exit(3); /* HERE */
	MPI_Recv(in, 1, MPI_INT, 2, 0, WORLD, MPI_STATUS_IGNORE);
	usleep(400000);
	_exit(4);
}
