/* Every rank receives before it sends.
 * want: 4 ranks; deadlock, proven; culprits 0-3; MPI_Recv
 * says: receives before it sends
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Recv(in, 1, MPI_INT, left, 7, WORLD, MPI_STATUS_IGNORE); /* HERE */
	MPI_Send(out, 1, MPI_INT, right, 7, WORLD);
	MPI_Finalize();
	return 0;
}
