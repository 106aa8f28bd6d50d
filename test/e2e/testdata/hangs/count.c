/* One rank has nothing to add, and says so with its count.
 * want: 3 ranks; mismatch, proven; culprits 1; MPI_Finalize
 * says: same count and type
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Allreduce(out, in, rank == 1 ? 0 : 8, MPI_INT, MPI_SUM, WORLD);
	MPI_Finalize(); /* HERE */
	return 0;
}
