/* A persistent send is not started for the last step.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Wait
 */
#include "hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Request receive, send;
	MPI_Recv_init(in, 1, MPI_INT, left, 0, WORLD, &receive);
	MPI_Send_init(out, 1, MPI_INT, right, 0, WORLD, &send);
	for (int step = 0; step < 10; step++) {
		MPI_Start(&receive);
		if (step < 9)
			MPI_Start(&send);
		MPI_Wait(&send, MPI_STATUS_IGNORE);
		MPI_Wait(&receive, MPI_STATUS_IGNORE); /* HERE */
	}
	MPI_Finalize();
	return 0;
}
