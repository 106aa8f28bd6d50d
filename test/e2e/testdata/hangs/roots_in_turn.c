/* The ranks take turns at being the root, from two lines. That is right, and a tag is wrong.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Bcast
 * says: The tags differ
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	for (int root = 0; root < size; root++) {
		if (rank == 1 && root == 1)
			MPI_Recv(in, 1, MPI_INT, 0, 8, WORLD, MPI_STATUS_IGNORE);
		if (rank == root)
			MPI_Bcast(out, 1, MPI_INT, root, WORLD), *in = 1;
		else
			MPI_Bcast(in, 1, MPI_INT, root, WORLD), *out = 2; /* HERE */
		if (rank == 0)
			MPI_Send(out, 1, MPI_INT, 1, 7, WORLD);
	}
	return MPI_Finalize();
}
