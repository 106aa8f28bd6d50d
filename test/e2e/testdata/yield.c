/* Says whether the MPI library gives up the CPU while it has nothing to do. */
#include <mpi.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static __thread int yields;

/* Takes the place of the C library's. */
int sched_yield(void)
{
	yields++;
	return syscall(SYS_sched_yield);
}

int main(int argc, char **argv)
{
	int rank, found;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	yields = 0;
	for (int i = 0; i < 100; i++)
		MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
	if (rank == 0)
		puts(yields ? "yields" : "spins");
	MPI_Finalize();
	return 0;
}
