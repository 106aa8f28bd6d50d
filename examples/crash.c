// Crashes on its last rank, which has forgotten to allocate its boundary.
#include <mpi.h>
#include <stdlib.h>

static void update_boundary(double *boundary)
{
	boundary[5] = 1;
}

int main(int argc, char **argv)
{
	int rank, size;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Barrier(MPI_COMM_WORLD);
	update_boundary(rank < size - 1 ? calloc(8, sizeof(double)) : NULL);
	MPI_Barrier(MPI_COMM_WORLD);
	return MPI_Finalize();
}
