/* A healthy job that is easy to hurt. It says "under way", goes on in the manner that its argument names until a file
 * "end" is there, and says "finished".
 *   threads  takes all the threads that it can get
 *   writes   writes large blocks, and does not expect a short count
 *   reads    has rank 0 wait to open a FIFO named "fifo" instead
 *   sleeps   has rank 0 sleep */
#include "hangs/hang.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static void *idle(void *unused) { return pause(), unused; }

static void take_threads(void)
{
	pthread_t thread;
	while (!pthread_create(&thread, 0, idle, 0)) {}
}

int main(int argc, char **argv)
{
	enum { BLOCK = 16 << 20 };
	char *block = calloc(BLOCK, 1);
	start(MPI_THREAD_FUNNELED);
	MPI_Barrier(WORLD);
	if (!strcmp(argv[1], "threads"))
		take_threads();
	fputs("under way\n", stderr);
	if (!strcmp(argv[1], "reads") && rank == 0)
		open("fifo", O_RDONLY);
	while (rank == 0 && access("end", F_OK)) {
		if (strcmp(argv[1], "writes"))
			usleep(200000); /* HERE */
		else if (write(1, block, BLOCK) != BLOCK)
			fputs("a write was short\n", stderr);
		if (!strcmp(argv[1], "threads"))
			take_threads();
	}
	MPI_Barrier(WORLD);
	fputs("finished\n", stderr);
	return MPI_Finalize();
}
