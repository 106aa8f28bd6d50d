/* Ranks describe the same bytes in different ways, and run ahead of a slow root. */
#include "healthy.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Datatype pair;
	MPI_Type_contiguous(2, MPI_INT, &pair);
	MPI_Type_commit(&pair);
	MPI_Bcast(in, rank ? 4 : 2, rank ? MPI_INT : pair, 0, WORLD);
	if (rank == 0)
		sleep(A_WHILE);
	for (int step = 0; step < 50; step++)
		MPI_Gather(&rank, 1, MPI_INT, in, rank ? 0 : 1, rank ? MPI_DATATYPE_NULL : MPI_INT, 0, WORLD);
	assert(rank || in[2] == 2);
	return finish();
}
