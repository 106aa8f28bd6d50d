/* An exception that nothing catches.
 * want: 134; exception; culprits 2
 * says: nothing catches: std::out_of_range: vector::_M_range_check
 */
#include <vector>

#include "failure.h"

static void step(void)
{
	kept = std::vector<int>(2).at(rank); /* HERE */
}
