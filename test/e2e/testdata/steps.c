/* Takes steps until a file "end" is there. While a file "hold" is there, the last rank sleeps. */
#include "hangs/hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Barrier(WORLD);
	if (rank == 0)
		puts("under way"), fflush(stdout);
	while (!*in) {
		do
			usleep(2000); /* HERE */
		while (rank == size - 1 && !access("hold", F_OK));
		*out = !access("end", F_OK);
		MPI_Allreduce(out, in, 1, MPI_INT, MPI_MAX, WORLD);
	}
	return MPI_Finalize();
}
