/* Both ranks poll for a message, and nap in between.
 * want: 2 ranks; deadlock; culprits 0-1; MPI_Iprobe
 * says: polling with MPI_Iprobe
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	for (int found = 0; !found; usleep(1000))
		MPI_Iprobe(left, 4, WORLD, &found, MPI_STATUS_IGNORE); /* HERE */
	MPI_Finalize();
	return 0;
}
