/* One rank opens a pipe that has no writer.
 * want: 2 ranks; straggler; culprits 1; outside MPI
 * says: waiting for I/O.*waits for the named pipe
 */
#include "hang.h"
#include <sys/stat.h>

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 1 && (mkfifo("pipe", 0600) || !fopen("pipe", "r"))) /* HERE */
		abort();
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
