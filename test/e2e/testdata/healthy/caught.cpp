/* An error handler throws. The rank that catches the error then waits for a late one, and later is late itself. */
#include "healthy.h"

static void throw_code(MPI_Comm *, int *code, ...) { throw *code; }

static void fail_to_receive()
{
	try {
		MPI_Recv(in, -1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
		abort();
	} catch (int) {
	}
}

int main(void)
{
	MPI_Errhandler handler;
	start(MPI_THREAD_SINGLE);
	MPI_Comm_create_errhandler(throw_code, &handler);
	MPI_Comm_set_errhandler(WORLD, handler);
	if (rank == 0)
		fail_to_receive(), sleep(A_WHILE);
	MPI_Barrier(WORLD);
	if (rank == 0)
		fail_to_receive();
	if (rank == 2)
		sleep(A_WHILE);
	return finish();
}
