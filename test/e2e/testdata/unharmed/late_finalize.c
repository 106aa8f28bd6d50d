/* Calls MPI_Finalize from an exit handler, which runs after those of the MPI library. */
#include "../hangs/hang.h"

static void finalize(void) { MPI_Finalize(); }

int main(void)
{
	atexit(finalize);
	start(MPI_THREAD_SINGLE);
	return 0;
}
