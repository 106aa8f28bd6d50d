/* A window is exposed to a rank that never accesses it.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Win_wait
 * says: waits for MPI_Win_complete
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Win window;
	MPI_Group all, other;
	void *base;
	MPI_Win_allocate(64, 1, MPI_INFO_NULL, WORLD, &base, &window);
	MPI_Comm_group(WORLD, &all);
	MPI_Group_incl(all, 1, &right, &other);
	MPI_Win_post(other, 0, window);
	MPI_Win_wait(window); /* HERE */
	MPI_Finalize();
	return 0;
}
