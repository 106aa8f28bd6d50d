/* All ranks poll in a ring, and in the end give up. */
#include "healthy.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Request request;
	MPI_Irecv(in, 1, MPI_INT, left, 0, WORLD, &request);
	int done = 0;
	for (double end = MPI_Wtime() + A_WHILE; !done && MPI_Wtime() < end;)
		MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	MPI_Send(&rank, 1, MPI_INT, right, 0, WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	assert(*in == left);
	return finish();
}
