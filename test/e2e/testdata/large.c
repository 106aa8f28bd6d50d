/* Exchanges messages that are large enough for a library to copy them straight from one process to another. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	enum { COUNT = 1 << 20 };
	int rank, size, *own = calloc(COUNT, sizeof *own), *got = calloc(COUNT, sizeof *got);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	own[COUNT - 1] = rank + 1;
	MPI_Sendrecv(own, COUNT, MPI_INT, (rank + 1) % size, 0, got, COUNT, MPI_INT, (rank + size - 1) % size, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Allreduce(got, own, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	printf("%d of %d: %d\n", rank, size, own[COUNT - 1]);
	fflush(stdout);
	return MPI_Finalize();
}
