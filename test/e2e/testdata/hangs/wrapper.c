/* All collectives go through one wrapper, and one rank makes an extra one.
 * want: 3 ranks; deadlock, proven; culprits 0; MPI_Allreduce
 * says: rank 0 called MPI_Allreduce from energy \(wrapper.c:\d+\).*Ranks 1-2 skipped that.* from forces
 * flags: -fno-optimize-sibling-calls
 */
#include "hang.h"

static __attribute__((noinline)) void sum(void)
{
	MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD); /* HERE */
}

static __attribute__((noinline)) void energy(void) { sum(), in[1]++; }
static __attribute__((noinline)) void forces(void) { sum(), in[2]++; }

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 0)
		energy();
	forces();
	MPI_Finalize();
	return 0;
}
