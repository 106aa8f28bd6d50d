/* One rank skips a collective, and its next one has the same size but another type.
 * want: 3 ranks; mismatch, proven; culprits 2; MPI_Finalize
 * says: Rank 2 called MPI_Allgather \(4 bytes, floating-point numbers\) at other_type.c:13
 */
#include "hang.h"

int main(void)
{
	float width = 1, widths[3];
	start(MPI_THREAD_SINGLE);
	if (rank != 2)
		MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_INT, WORLD);
	MPI_Allgather(&width, 1, MPI_FLOAT, widths, 1, MPI_FLOAT, WORLD);
	MPI_Finalize(); /* HERE */
	return 0;
}
