/* An OpenMP worker blocks on a lock, and its team waits for it.
 * want: 2 ranks; straggler; culprits 1; outside MPI
 * says: in accumulate
 * flags: -fopenmp
 */
#include "hang.h"
#include <omp.h>

static omp_lock_t lock;

static __attribute__((noinline)) void accumulate(void)
{
	omp_set_lock(&lock);
	omp_set_lock(&lock); /* HERE */
	in[0]++;
}

int main(void)
{
	start(MPI_THREAD_FUNNELED);
	omp_init_lock(&lock);
	#pragma omp parallel num_threads(3)
	if (rank == 1 && omp_get_thread_num() == 2)
		accumulate();
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
