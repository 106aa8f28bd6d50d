/* Each rank runs a helper that fails an assertion, and goes on. Then rank 0 aborts for a reason of its own. */
#include <assert.h>

#include "hangs/hang.h"

int main(int argc, char **argv)
{
	char command[4096];
	assert(argc == 1);
	start(MPI_THREAD_SINGLE);
	snprintf(command, sizeof command, "%s helper", argv[0]);
	int status = system(command);
	MPI_Barrier(WORLD);
	if (rank == 0 && status)
		abort(); /* HERE */
	MPI_Barrier(WORLD);
	return MPI_Finalize();
}
