/* Rank 1 sleeps until SIGTERM wakes it, while the others wait for it. Then all make calls without end. */
#include <signal.h>

#include "hangs/hang.h"

static void ignore(int signal) { (void)signal; }

int main(int argc, char **argv)
{
	start(MPI_THREAD_SINGLE);
	if (argc > 1)
		signal(SIGTERM, ignore);
	printf("%d\n", getpid()), fflush(stdout);
	if (rank == 1)
		sleep(600); /* HERE */
	for (;;)
		MPI_Barrier(WORLD);
}
