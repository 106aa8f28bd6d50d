/* An instruction that no processor has.
 * want: 132; signal; culprits 2
 * says: processor does not have: \S+ has the model .*-march=native
 */
#include "failure.h"

static void step(void)
{
	__asm__ volatile(".byte 0x06"); /* HERE */
}
