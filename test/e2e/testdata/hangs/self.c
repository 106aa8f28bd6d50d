/* A rank waits for a message from itself.
 * want: 2 ranks; deadlock, proven; culprits 1; MPI_Recv
 * says: rank 1 waits for itself
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 1)
		MPI_Recv(in, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
