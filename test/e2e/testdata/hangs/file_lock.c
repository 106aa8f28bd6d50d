/* One rank holds a lock on a file while it waits for another that wants it.
 * want: 2 ranks; straggler; culprits 1; outside MPI
 * says: Rank 0 holds the lock on \S*results.lock, and is in MPI_Barrier
 */
#include "hang.h"
#include <fcntl.h>
#include <sys/file.h>

int main(void)
{
	start(MPI_THREAD_SINGLE);
	int file = open("results.lock", O_CREAT | O_WRONLY, 0600);
	if (rank == 0)
		flock(file, LOCK_EX);
	MPI_Barrier(WORLD);
	if (rank == 1)
		in[0] = flock(file, LOCK_EX); /* HERE */
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
