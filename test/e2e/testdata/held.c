/* The last rank sleeps, always at the same line, until a file "end" is there. The others wait for it. */
#include "hangs/hang.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Barrier(WORLD);
	if (rank == 0)
		puts("under way"), fflush(stdout);
	while (rank == size - 1 && access("end", F_OK) != 0) sleep(1); /* HERE */
	MPI_Barrier(WORLD);
	return MPI_Finalize();
}
