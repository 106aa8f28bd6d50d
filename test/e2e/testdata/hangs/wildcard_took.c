/* A wildcard receive takes the message that the next receive wants.
 * want: 3 ranks; deadlock, proven; culprits 0; MPI_Recv
 * says: MPI_ANY_SOURCE at wildcard_took.c:\d+ has probably taken it, and the message from rank 2
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 0)
		MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
	if (rank == 1)
		MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
	MPI_Barrier(WORLD);
	if (rank == 0)
		MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
	if (rank == 2)
		MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
	MPI_Finalize();
	return 0;
}
