/* A lock on a window is held across a barrier.
 * want: 2 ranks; deadlock; culprits 0; MPI_Barrier
 * says: Rank 0 has locked rank 0's part of the window at window_lock.c:\d+
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	int *cell;
	MPI_Win window;
	MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &cell, &window);
	if (rank == 0)
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
	MPI_Barrier(WORLD);
	if (rank == 1) {
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
		MPI_Put(out, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
		MPI_Win_unlock(0, window);
	}
	MPI_Barrier(WORLD); /* HERE */
	MPI_Finalize();
	return 0;
}
