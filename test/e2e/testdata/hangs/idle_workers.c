/* OpenMP's idle workers do not keep a deadlock from being proven.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Recv
 * says: \d+ \| MPI_Recv\(in, 1, MPI_INT, left
 * flags: -fopenmp
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_MULTIPLE);
	#pragma omp parallel num_threads(3)
	__atomic_add_fetch(out, 1, __ATOMIC_RELAXED);
	MPI_Recv(in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
	MPI_Finalize();
	return 0;
}
