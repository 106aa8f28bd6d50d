/* One rank is stopped.
 * want: 3 ranks; straggler; culprits 2; outside MPI
 * says: kill -CONT \d+
 */
#include "hang.h"
#include <signal.h>

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 2)
		raise(SIGSTOP); /* HERE */
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
