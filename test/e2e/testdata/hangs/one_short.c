/* A sender's loop ends one message short.
 * want: 3 ranks; deadlock, proven; culprits 2; MPI_Finalize
 * says: rank 0 waits for rank 2, which has already reached MPI_Finalize
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	for (int i = 0; i < 100; i++)
		if (rank == 2 && i < 99)
			MPI_Send(out, 1, MPI_INT, 0, 5, WORLD);
		else if (rank == 0)
			MPI_Recv(in, 1, MPI_INT, 2, 5, WORLD, MPI_STATUS_IGNORE);
	MPI_Finalize(); /* HERE */
	return 0;
}
