/* The root expects more than one rank gives.
 * want: 3 ranks; unknown; culprits 0; MPI_Gatherv
 * says: counts in a collective do not agree
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Gatherv(out, rank != 1, MPI_INT, in, (int[]){1, 1, 1}, (int[]){0, 1, 2}, MPI_INT, 0, WORLD); /* HERE */
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
