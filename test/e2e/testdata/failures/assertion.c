/* An assertion.
 * want: 134; signal; culprits 2
 * says: assertion has failed.*: rank == 0
 */
#include <assert.h>

#include "failure.h"

static void step(void)
{
	assert(rank == 0); /* HERE */
}
