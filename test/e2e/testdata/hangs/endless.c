/* One rank never converges.
 * want: 3 ranks; straggler; culprits 1; outside MPI
 * says: rank 1, which is computing
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	for (volatile double residual = rank == 1; residual > 1e-9; residual *= 1) {} /* HERE */
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
