/* The message goes on another communicator.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Recv
 * says: The communicators differ
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Comm copy;
	MPI_Comm_dup(WORLD, &copy);
	MPI_Send(out, 1, MPI_INT, right, 3, copy);
	MPI_Recv(in, 1, MPI_INT, left, 3, WORLD, MPI_STATUS_IGNORE); /* HERE */
	MPI_Finalize();
	return 0;
}
