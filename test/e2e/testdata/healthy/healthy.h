/* These programs are correct, and for a while look hung. Each has three ranks, and prints "right" if its
 * results are. */
#include <assert.h>
#include <time.h>

#include "../hangs/hang.h"

enum { A_WHILE = 5 }; /* seconds: longer than a proof takes */

static void compute(int seconds)
{
	for (time_t end = time(NULL) + seconds; time(NULL) <= end;) {}
}

static int finish(void)
{
	MPI_Barrier(WORLD);
	if (rank == 0)
		puts("right");
	return MPI_Finalize();
}
