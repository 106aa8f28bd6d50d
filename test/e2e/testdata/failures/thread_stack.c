/* An array that is too large for the stack of one of OpenMP's threads.
 * want: 139; stack-overflow; culprits 2
 * says: one of its threads.*limited to 8 MiB.*OMP_STACKSIZE
 * flags: -fopenmp
 */
#include <omp.h>

#include "failure.h"

static __attribute__((noinline)) void fill(void) { volatile char a[9 << 20]; for (int i = sizeof a; i--;) a[i] = 0; } /* HERE */

static void step(void)
{
	#pragma omp parallel num_threads(2)
	if (omp_get_thread_num() == 1)
		fill();
}
