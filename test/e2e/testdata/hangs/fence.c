/* A message is sent only after a fence that its receiver has not reached.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Win_fence
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Win window;
	void *base;
	MPI_Win_allocate(64, 1, MPI_INFO_NULL, WORLD, &base, &window);
	MPI_Win_fence(0, window);
	if (rank == 1)
		MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Win_fence(0, window); /* HERE */
	MPI_Finalize();
	return 0;
}
