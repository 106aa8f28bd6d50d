/* A call through a null pointer.
 * want: 139; signal; culprits 2
 * says: null pointer
 */
#include "failure.h"

static void (*volatile solver)(void);

static void step(void)
{
	solver(); /* HERE */
	kept = 1;
}
