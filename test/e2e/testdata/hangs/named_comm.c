/* One rank passes a duplicate in place of the world.
 * want: 3 ranks; deadlock, proven; culprits 0; MPI_Allreduce
 * says: Rank 0 waits in MPI_Allreduce on the communicator "ocean".*Pass the same communicator
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Comm twin;
	MPI_Comm_dup(WORLD, &twin);
	MPI_Comm_set_name(twin, "ocean");
	MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, rank ? WORLD : twin); /* HERE */
	MPI_Finalize();
	return 0;
}
