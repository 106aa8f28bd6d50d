/* Rank 0 reads input that never comes.
 * want: 2 ranks; straggler; culprits 0; outside MPI
 * says: reading stdin
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 0 && scanf("%d", in) != 1) /* HERE */
		abort();
	MPI_Bcast(in, 1, MPI_INT, 0, WORLD);
	MPI_Finalize();
	return 0;
}
