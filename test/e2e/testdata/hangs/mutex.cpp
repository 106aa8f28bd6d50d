/* One rank takes a lock twice.
 * want: 2 ranks; straggler; culprits 1; outside MPI
 * says: waiting for a lock
 */
#include "hang.h"
#include <mutex>

int main(void)
{
	start(MPI_THREAD_SINGLE);
	std::mutex mutex;
	std::lock_guard<std::mutex> held(mutex);
	if (rank == 1)
		mutex.lock(); /* HERE */
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
