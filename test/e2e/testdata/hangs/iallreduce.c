/* One rank never starts a nonblocking collective.
 * want: 3 ranks; deadlock, proven; culprits 0; MPI_Finalize
 * says: MPI_Iallreduce at iallreduce.c:\d+, collective #1
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Request request = MPI_REQUEST_NULL;
	if (rank > 0)
		MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Finalize(); /* HERE */
	return 0;
}
