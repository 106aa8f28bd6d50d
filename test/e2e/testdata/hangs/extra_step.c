/* One rank takes a further step after many.
 * want: 4 ranks; mismatch, proven; culprits 3; MPI_Allreduce
 * says: collective #41
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	for (int step = 0; step < 40 + (rank == 3); step++)
		MPI_Allreduce(out, in, 1, MPI_INT, MPI_MAX, WORLD); /* HERE */
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
