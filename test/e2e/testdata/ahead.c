/* Rank 1 prints how many reductions it has finished while the root was asleep. */
#include "hangs/hang.h"

int main(void)
{
	int ahead = 0;
	start(MPI_THREAD_SINGLE);
	MPI_Sendrecv(out, 1, MPI_INT, right, 0, in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE); /* connects them */
	if (rank == 0)
		sleep(2), fclose(fopen("awake", "w"));
	for (int i = 0; i < 8; i++) {
		MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, 0, WORLD);
		ahead += access("awake", F_OK) != 0;
	}
	if (rank == 1)
		printf("%d\n", ahead);
	return MPI_Finalize();
}
