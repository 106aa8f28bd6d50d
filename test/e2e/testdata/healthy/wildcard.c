/* Two ranks wait in a cycle, until a third ends a wildcard. */
#include "healthy.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 2)
		sleep(A_WHILE), *in = 42;
	else
		MPI_Recv(in, 1, MPI_INT, rank ? 0 : MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
	if (rank != 1)
		MPI_Send(in, 1, MPI_INT, right, 0, WORLD);
	assert(*in == 42);
	return finish();
}
