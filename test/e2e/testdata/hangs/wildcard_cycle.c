/* A cycle is no deadlock while a third rank may end a wildcard.
 * want: 3 ranks; straggler; culprits 2; outside MPI
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 2)
		sleep(1000); /* HERE */
	else
		MPI_Recv(in, 1, MPI_INT, rank ? 0 : MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Finalize();
	return 0;
}
