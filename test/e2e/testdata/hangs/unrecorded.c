/* Stacks alone show one rank in another call.
 * want: 3 ranks; unknown; culprits 0; MPI_Recv
 * says: can prove nothing
 * options: --no-record
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 0)
		MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
