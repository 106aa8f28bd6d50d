/* The tags differ.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Sendrecv
 * says: waits for tag 71, and rank 1 has sent it a message with tag 17
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Sendrecv(out, 1, MPI_INT, right, 17, in, 1, MPI_INT, left, 71, WORLD, MPI_STATUS_IGNORE); /* HERE */
	MPI_Finalize();
	return 0;
}
