/* A division by zero.
 * want: 136; signal; culprits 2
 * says: divided an integer by zero
 */
#include "failure.h"

static void step(void)
{
	kept = size / *(volatile int *)in; /* HERE */
}
