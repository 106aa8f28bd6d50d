/* Each element of OpenSHMEM waits for a flag from its neighbour, but the last has skipped ahead to the barrier. */
#include <shmem.h>

static long flag;

int main(void)
{
	shmem_init();
	if (shmem_my_pe() < shmem_n_pes() - 1)
		shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
	shmem_barrier_all(); /* HERE */
	shmem_finalize();
	return 0;
}
