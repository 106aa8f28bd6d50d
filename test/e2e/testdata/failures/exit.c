/* An exit without MPI_Finalize.
 * want: 3; exit; culprits 2
 * says: exited with status 3 at \S+exit.c
 */
#include "failure.h"

static void step(void)
{
	exit(3); /* HERE */
}
