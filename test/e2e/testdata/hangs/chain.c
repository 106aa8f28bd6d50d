/* Waits lead down a chain to a rank that sleeps.
 * want: 4 ranks; straggler; culprits 0; outside MPI
 * says: rank 0, which is sleeping
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 0)
		sleep(1000); /* HERE */
	else
		MPI_Recv(in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Send(out, 1, MPI_INT, right, 0, WORLD);
	MPI_Finalize();
	return 0;
}
