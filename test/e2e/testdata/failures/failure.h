/* In these programs the last of three ranks fails in step, while the others wait in MPI_Barrier.
 * failures_test.go reads their first comments. */
#include "../hangs/hang.h"

static void step(void);

/* The compiler must keep a write to this, and so cannot drop what is computed for it, or jump to the call before it. */
static volatile int kept;

#ifndef FAILS
#define FAILS (rank == size - 1)
#endif

int main(void)
{
	void (*volatile never_inlined)(void) = step;
	start(MPI_THREAD_MULTIPLE);
	MPI_Barrier(WORLD);
	if (FAILS)
		never_inlined();
	MPI_Barrier(WORLD);
	return MPI_Finalize();
}
