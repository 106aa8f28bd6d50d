/* All ranks wait for a message from anyone.
 * want: 3 ranks; deadlock, proven; culprits 0-2; MPI_Recv
 * says: from any rank
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE); /* HERE */
	MPI_Finalize();
	return 0;
}
