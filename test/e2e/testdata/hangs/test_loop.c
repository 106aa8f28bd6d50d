/* Both ranks poll a receive.
 * want: 2 ranks; deadlock; culprits 0-1; MPI_Test
 * says: not proven: ranks 0.1 poll|not proven: ranks 0 and 1 poll
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Request request;
	int done = 0;
	MPI_Irecv(in, 1, MPI_INT, left, 0, WORLD, &request);
	while (!done)
		MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* HERE */
	MPI_Finalize();
	return 0;
}
