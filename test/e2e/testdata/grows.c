/* grows MEBIBYTES MICROSECONDS: the last rank takes that much memory, with a pause after each MiB. */
#include <string.h>

#include "hangs/hang.h"

int main(int argc, char **argv)
{
	start(MPI_THREAD_SINGLE);
	MPI_Barrier(WORLD);
	for (int i = 0; rank == size - 1 && i < atoi(argv[1]); i++) {
		char *volatile memory = malloc(1 << 20);
		memset(memory, 1, 1 << 20);
		usleep(atoi(argv[2]));
	}
	MPI_Barrier(WORLD);
	return MPI_Finalize();
}
