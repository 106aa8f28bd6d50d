/* Both ranks probe first.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Probe
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Probe(left, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
	MPI_Send(out, 1, MPI_INT, right, 0, WORLD);
	MPI_Finalize();
	return 0;
}
