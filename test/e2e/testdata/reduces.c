/* Steps of five reductions and an allreduce, for ever. Ranks named as arguments skip a reduction in the third step. */
#include "hangs/hang.h"

int main(int argc, char **argv)
{
	double mine[22] = {0}, sum[22];
	int skips = 0;
	start(MPI_THREAD_SINGLE);
	for (int i = 1; i < argc; i++)
		skips |= atoi(argv[i]) == rank;
	for (int step = 1;; step++) {
		for (int i = 0; i < 5 - (skips && step == 3); i++)
			MPI_Reduce(mine, sum, 22, MPI_DOUBLE, MPI_SUM, 0, WORLD);
		MPI_Allreduce(mine, sum, 22, MPI_DOUBLE, MPI_MAX, WORLD);
		if (rank == 0 && step == 2)
			puts("under way"), fflush(stdout);
	}
}
