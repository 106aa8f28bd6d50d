/* The last rank goes wrong in the way that the first argument names. The others wait for it. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const char *what = argv[1];
	int rank, size;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size - 1) {
		printf("last words\n"); /* never flushed */
		if (!strcmp(what, "abort"))
			MPI_Abort(MPI_COMM_WORLD, atoi(argv[2]));
		if (!strcmp(what, "exit"))
			exit(atoi(argv[2]));
		if (!strcmp(what, "crash"))
			raise(SIGSEGV);
		if (!strcmp(what, "hang"))
			fflush(stdout);
		for (;;)
			pause();
	}
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return 0;
}
