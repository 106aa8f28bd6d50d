/* One rank leaves out the last barrier.
 * want: 4 ranks; deadlock, proven; culprits 2; MPI_Finalize
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Barrier(WORLD);
	if (rank != 2)
		MPI_Barrier(WORLD);
	MPI_Finalize(); /* HERE */
	return 0;
}
