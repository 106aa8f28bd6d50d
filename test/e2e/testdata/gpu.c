/* With -DLIBRARY this stands in for the libraries of CUDA and NCCL, which wait by spinning. Otherwise it is a program
 * that uses them, and does what its argument names. */
#include <string.h>
#include <time.h>

#ifdef LIBRARY
static int spin(long microseconds)
{
	struct timespec start, now;
	clock_gettime(CLOCK_MONOTONIC, &start);
	do
		clock_gettime(CLOCK_MONOTONIC, &now);
	while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 < microseconds);
	return 0;
}

int FUNCTION(long microseconds) { return spin(microseconds); }
#else
#include "hangs/hang.h"

int cudaStreamSynchronize(long microseconds);
int ncclAllReduce(long microseconds) __attribute__((weak));

static const long never = 1L << 40;

int main(int argc, char **argv)
{
	start(MPI_THREAD_SINGLE);
	if (!strcmp(argv[1], "steps"))
		for (int step = 0; step < 600; step++)
			cudaStreamSynchronize(20000);
	if (!strcmp(argv[1], "all") || (!strcmp(argv[1], "one") && rank == 1))
		cudaStreamSynchronize(never);
	if (!strcmp(argv[1], "skips") && rank != 1)
		ncclAllReduce(never);
	if (!strcmp(argv[1], "skips"))
		cudaStreamSynchronize(never); /* HERE */
	MPI_Barrier(WORLD);
	return MPI_Finalize();
}
#endif
