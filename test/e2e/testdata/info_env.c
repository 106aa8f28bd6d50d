/* Prints what MPI_INFO_ENV says of the job. MPI_Init is not given the arguments, as in Fortran and Python. */
#include <mpi.h>
#include <stdio.h>

static void print(const char *key)
{
	char value[256];
	int found;

	MPI_Info_get(MPI_INFO_ENV, key, sizeof value - 1, value, &found);
	printf(" %s=%s", key, found ? value : "none");
}

int main(void)
{
	int rank;

	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	printf("%d:", rank);
	print("command");
	print("argv");
	print("ompi_np");
	print("ompi_first_rank");
	printf("\n");
	return MPI_Finalize();
}
