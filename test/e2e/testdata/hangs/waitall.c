/* A halo exchange sends one way only.
 * want: 3 ranks; deadlock, proven; culprits 0-2; MPI_Waitall
 * says: with tag 2; that was posted by MPI_Irecv at waitall.c:\d+
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Request requests[3];
	MPI_Status statuses[3];
	MPI_Irecv(in, 1, MPI_INT, left, 1, WORLD, &requests[0]);
	MPI_Irecv(in + 1, 1, MPI_INT, right, 2, WORLD, &requests[1]);
	MPI_Isend(out, 1, MPI_INT, right, 1, WORLD, &requests[2]);
	MPI_Waitall(3, requests, statuses); /* HERE */
	MPI_Finalize();
	return 0;
}
