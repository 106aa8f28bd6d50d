/* All ranks fail at one line.
 * want: 139; signal; culprits 0-2
 * says: ranks 0-2 failed at the same line
 */
#define FAILS 1
#include "failure.h"

static int *volatile nowhere;

static void step(void)
{
	*nowhere = 1; /* HERE */
}
