/* The leaders of two groups wait for each other.
 * want: 4 ranks; deadlock, proven; culprits 0,2; MPI_Recv
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Comm half, bridge;
	MPI_Comm_split(WORLD, rank / 2, rank, &half);
	MPI_Intercomm_create(half, 0, WORLD, 2 - rank / 2 * 2, 0, &bridge);
	if (rank % 2 == 0)
		MPI_Recv(in, 1, MPI_INT, 0, 0, bridge, MPI_STATUS_IGNORE); /* HERE */
	MPI_Barrier(half);
	MPI_Finalize();
	return 0;
}
