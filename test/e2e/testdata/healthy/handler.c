/* An error handler ends in a jump to sleep, and so leaves no frame. Its rank then sends what another waits for. */
#include "healthy.h"

static void back_off(MPI_Comm *comm, int *code) { sleep(A_WHILE); }

int main(void)
{
	MPI_Errhandler handler;
	start(MPI_THREAD_SINGLE);
	MPI_Comm_create_errhandler((MPI_Comm_errhandler_function *)back_off, &handler);
	MPI_Comm_set_errhandler(WORLD, handler);
	if (rank == 0) {
		MPI_Recv(in, -1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
		MPI_Send(out, 1, MPI_INT, 1, 0, WORLD);
	} else if (rank == 1) {
		MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
	}
	return finish();
}
