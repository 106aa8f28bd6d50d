/* One rank makes a collective that the library refuses, and its error handler returns. Then another is slow. */
#include "healthy.h"

static void ignore(MPI_Comm *comm, int *code, ...) {}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Errhandler handler;
	MPI_Comm_create_errhandler(ignore, &handler);
	MPI_Comm_set_errhandler(WORLD, handler);
	if (rank == 1)
		MPI_Bcast(in, -1, MPI_INT, 0, WORLD);
	MPI_Barrier(WORLD);
	if (rank == 2)
		compute(A_WHILE);
	return finish();
}
