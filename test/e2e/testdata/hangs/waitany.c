/* Either neighbour would do, and neither sends.
 * want: 3 ranks; deadlock, proven; culprits 0-2; MPI_Waitany
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Request requests[2];
	int which;
	MPI_Irecv(in, 1, MPI_INT, left, 0, WORLD, &requests[0]);
	MPI_Irecv(in + 1, 1, MPI_INT, right, 0, WORLD, &requests[1]);
	MPI_Waitany(2, requests, &which, MPI_STATUS_IGNORE); /* HERE */
	MPI_Finalize();
	return 0;
}
