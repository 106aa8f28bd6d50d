/* A recursion without end.
 * want: 139; stack-overflow; culprits 2
 * says: limited to 8 MiB.*descend has called itself.*ulimit -s
 */
#include "failure.h"

static int descend(int n) { volatile char local[512] = {n}; return n < 0 ? 0 : descend(n + 1) + *local; } /* HERE */

static void step(void)
{
	descend(0);
}
