/* One rank names another root.
 * want: 3 ranks; mismatch, proven; culprits 2; MPI_Bcast
 * says: same root
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Bcast(in, LARGE, MPI_INT, rank == 2 ? 2 : 0, WORLD); /* HERE */
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
