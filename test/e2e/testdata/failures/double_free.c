/* Memory that is freed twice.
 * want: 134; signal; culprits 2
 * says: memory damaged \(.*double free.*--wrap 2:valgrind
 */
#include "failure.h"

static void step(void)
{
	void *volatile memory = malloc(40);
	free(memory);
	free(memory); /* HERE */
	kept = 1;
}
