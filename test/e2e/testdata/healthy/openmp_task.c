/* All main threads wait in a ring, and an OpenMP worker sends late, beside one that is idle.
 * flags: -fopenmp
 */
#include "healthy.h"
#include <omp.h>

int main(void)
{
	start(MPI_THREAD_MULTIPLE);
#pragma omp parallel num_threads(3)
	if (omp_get_thread_num() == 0) {
		MPI_Recv(in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	} else if (omp_get_thread_num() == 1) {
		sleep(A_WHILE);
		MPI_Send(&rank, 1, MPI_INT, right, 0, WORLD);
	}
	assert(*in == left);
	return finish();
}
