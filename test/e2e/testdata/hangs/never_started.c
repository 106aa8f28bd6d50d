/* One rank waits for a persistent send that it has not started.
 * want: 2 ranks; deadlock, proven; culprits 1; MPI_Waitall
 * says: MPI_Send_init at never_started.c:\d+, for tag 3, but has never started it
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Request requests[2];
	if (rank == 1)
		MPI_Send_init(out, 1, MPI_INT, right, 3, WORLD, &requests[0]);
	else
		MPI_Recv(in, 1, MPI_INT, left, 3, WORLD, MPI_STATUS_IGNORE);
	MPI_Irecv(in, 1, MPI_INT, left, 3, WORLD, &requests[1]);
	MPI_Status statuses[2];
	MPI_Waitall(2, requests, statuses); /* HERE */
	MPI_Finalize();
	return 0;
}
