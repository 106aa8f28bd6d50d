/* Two ranks wait for each other, and the rest for them.
 * want: 5 ranks; deadlock, proven; culprits 1,3; MPI_Recv
 * says: ranks 1,3 wait for each other|ranks 1 and 3 wait for each other
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank % 2)
		MPI_Recv(in, 1, MPI_INT, 4 - rank, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
