/* Each rank receives from its left before it sends to its right, so none ever sends. */
#include <mpi.h>

static void exchange(int rank, int size) {
  double mine = rank, theirs;
  MPI_Recv(&theirs, 1, MPI_DOUBLE, (rank + size - 1) % size, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Send(&mine, 1, MPI_DOUBLE, (rank + 1) % size, 7, MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Barrier(MPI_COMM_WORLD);
  exchange(rank, size);
  MPI_Finalize();
  return 0;
}
