/* One rank skips a sum, and the library matches that with a logical or of the same size.
 * want: 3 ranks; mismatch, proven; culprits 0; MPI_Recv
 * says: MPI_SUM of floating-point numbers\) at other_operator.c:\d+.*\(4 bytes, MPI_LOR\)
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank != 0)
		MPI_Allreduce(out, in, 1, MPI_FLOAT, MPI_SUM, WORLD);
	MPI_Allreduce(out, in, 1, MPI_INT, MPI_LOR, WORLD);
	if (rank == 0)
		MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
	MPI_Finalize();
	return 0;
}
