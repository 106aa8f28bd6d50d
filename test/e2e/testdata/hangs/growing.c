/* An exchange works until its messages grow.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Send
 * says: may have worked while they were smaller
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	for (int n = 1; n <= LARGE; n *= LARGE) {
		MPI_Send(out, n, MPI_INT, right, 0, WORLD); /* HERE */
		MPI_Recv(in, n, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	}
	MPI_Finalize();
	return 0;
}
