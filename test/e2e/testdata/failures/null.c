/* A null pointer.
 * want: 139; signal; culprits 2
 * says: \d+ \| grid\[5\] = 1;.* called from main \(failure.h:\d+\).* null pointer.*0x28.* The other ranks: ranks 0-1 in MPI_Barrier at failure.h:\d+
 */
#include "failure.h"

static double *volatile grid;

static void step(void)
{
	grid[5] = 1; /* HERE */
}
