/* The deadlock is in half of the ranks, which are numbered backwards.
 * want: 4 ranks; deadlock, proven; culprits 1,3; MPI_Recv
 * says: waits for a message from rank 3
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Comm half;
	int place;
	MPI_Comm_split(WORLD, rank % 2, -rank, &half);
	MPI_Comm_rank(half, &place);
	if (rank % 2)
		MPI_Recv(in, 1, MPI_INT, 1 - place, 0, half, MPI_STATUS_IGNORE); /* HERE */
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
