/* Prints the CPUs that the rank had before any library's code ran, and how many ranks Open MPI thinks share
 * its core and its socket. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>

static cpu_set_t first;

static void look(void)
{
	sched_getaffinity(0, sizeof first, &first);
}

__attribute__((section(".preinit_array"), used)) static void (*earliest)(void) = look;

static int sharing(int type)
{
	MPI_Comm part;
	int size;

	MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, MPI_INFO_NULL, &part);
	MPI_Comm_size(part, &size);
	return size;
}

int main(int argc, char **argv)
{
	cpu_set_t later;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	sched_getaffinity(0, sizeof later, &later);
	printf("rank %d: CPUs", rank);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &first))
			printf(" %d", cpu);
	if (!CPU_EQUAL(&first, &later))
		printf(", and others after MPI_Init");
#ifdef OPEN_MPI
	if (argc > 1)
		printf("; %d on its core, %d on its socket", sharing(OMPI_COMM_TYPE_CORE), sharing(OMPI_COMM_TYPE_SOCKET));
#endif
	printf("\n");
	MPI_Finalize();
	return 0;
}
