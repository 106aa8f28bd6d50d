/* Rank 2 has matched rank 0's wildcard receive and stays busy in MPI, while rank 0 takes a long message from rank 1. */
#include "../healthy/healthy.h"

int main(void)
{
	enum { LONG = 16 << 20 };
	char *data = calloc(LONG, 1);
	MPI_Request wildcard;
	start(MPI_THREAD_SINGLE);
	if (rank == 0)
		MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &wildcard);
	if (rank == 2)
		MPI_Ssend(out, 1, MPI_INT, 0, 0, WORLD);
	MPI_Barrier(WORLD);
	if (rank == 0) {
		MPI_Recv(data, LONG, MPI_CHAR, 1, 0, WORLD, MPI_STATUS_IGNORE);
		MPI_Send(out, 1, MPI_INT, 1, 1, WORLD);
		MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
	} else if (rank == 1) {
		MPI_Sendrecv(data, LONG, MPI_CHAR, 0, 0, in, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
	}
	for (int i = 0; rank == 2 && i < 80; i++)
		usleep(100000), MPI_Barrier(MPI_COMM_SELF);
	return finish();
}
