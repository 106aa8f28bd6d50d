/* The tags differ, on a communicator that MPI gives the handle of a freed one. The same send was repeated on that one.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Recv
 * says: waits for tag 71, and rank 1 has sent it a message with tag 17
 */
#include "hang.h"

static void exchange(int times, int tag)
{
	MPI_Comm copy;
	MPI_Comm_dup(WORLD, &copy);
	for (int i = 0; i < times; i++) {
		MPI_Send(out, 1, MPI_INT, right, 17, copy);
		MPI_Recv(in, 1, MPI_INT, left, tag, copy, MPI_STATUS_IGNORE); /* HERE */
	}
	MPI_Comm_free(&copy);
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	exchange(10, 17);
	exchange(1, 71);
	MPI_Finalize();
	return 0;
}
