/* Prints the nanoseconds that 8 bytes take from one rank to the other: the median of many batches. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { batches = 101, trips = 5000 };

static int rising(const void *a, const void *b) { return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b); }

int main(int argc, char **argv) {
  int rank;
  double word = 0, times[batches];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int batch = 0; batch < batches; batch++) {
    double began = MPI_Wtime();
    for (int trip = 0; trip < trips; trip++) {
      if (rank == 0) MPI_Send(&word, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
      MPI_Recv(&word, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (rank == 1) MPI_Send(&word, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    times[batch] = (MPI_Wtime() - began) * 1e9 / (2 * trips);
  }
  qsort(times, batches, sizeof *times, rising);
  if (rank == 0) printf("%f\n", times[batches / 2]);
  MPI_Finalize();
  return 0;
}
