/* What the C and C++ programs here start with. corpus_test.go reads their first comments. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { LARGE = 1 << 18 };

static int rank, size, left, right, in[LARGE], out[LARGE];

static void start(int thread_level)
{
	MPI_Init_thread(NULL, NULL, thread_level, &thread_level);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	left = (rank + size - 1) % size, right = (rank + 1) % size;
}
