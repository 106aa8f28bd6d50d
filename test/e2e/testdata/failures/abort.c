/* MPI_Abort.
 * want: 7; abort; culprits 2
 * says: called MPI_Abort with code 7 at \S+abort.c
 */
#include "failure.h"

static void step(void)
{
	MPI_Abort(WORLD, 7); /* HERE */
	kept = 1;
}
