/* One rank is in a barrier and the rest in a reduction.
 * want: 4 ranks; mismatch, proven; culprits 2; MPI_Barrier
 * says: collective #2 on MPI_COMM_WORLD
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Bcast(in, 1, MPI_INT, 0, WORLD);
	if (rank == 2)
		MPI_Barrier(WORLD); /* HERE */
	else
		MPI_Allreduce(out, in, 4, MPI_INT, MPI_SUM, WORLD);
	MPI_Finalize();
	return 0;
}
