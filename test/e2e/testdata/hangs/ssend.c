/* Synchronous sends go round a ring.
 * want: 3 ranks; deadlock, proven; culprits 0-2; MPI_Ssend
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Ssend(out, 1, MPI_INT, right, 0, WORLD); /* HERE */
	MPI_Recv(in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Finalize();
	return 0;
}
