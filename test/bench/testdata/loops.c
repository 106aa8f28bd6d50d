/* loops pingpong|allreduce BYTES TRIPS prints the nanoseconds of one ping-pong's half, or of one Allreduce:
 * the median of many batches. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 31 };

static int rising(const void *a, const void *b) {
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv)
{
	int rank, reduces = !strcmp(argv[1], "allreduce"), n = atoi(argv[2]) / 8, trips = atoi(argv[3]);
	double *in = malloc(8 * n), *out = malloc(8 * n), times[BATCHES];
	for (int i = 0; i < n; i++)
		in[i] = out[i] = 1;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int batch = 0; batch < BATCHES; batch++) {
		double began = MPI_Wtime();
		for (int trip = 0; trip < trips; trip++) {
			if (reduces) {
				MPI_Allreduce(in, out, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
				continue;
			}
			if (rank == 0)
				MPI_Send(in, n, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
			MPI_Recv(out, n, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
			if (rank == 1)
				MPI_Send(in, n, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
		}
		times[batch] = (MPI_Wtime() - began) * 1e9 / trips / (reduces ? 1 : 2);
	}
	qsort(times, BATCHES, sizeof *times, rising);
	if (rank == 0)
		printf("%.0f\n", times[BATCHES / 2]), fflush(stdout);
	/* MPICH 4.0 can hang in MPI_Finalize over TCP. */
	MPI_Barrier(MPI_COMM_WORLD);
	if (getenv("UCX_TLS"))
		_Exit(0);
	return MPI_Finalize();
}
