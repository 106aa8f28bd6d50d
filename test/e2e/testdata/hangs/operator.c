/* A reduction operator never returns.
 * want: 2 ranks; straggler; culprits 0; MPI_Reduce
 * says: own function inside MPI_Reduce
 */
#include "hang.h"

static void combine(void *a, void *b, int *n, MPI_Datatype *type)
{
	for (volatile int spin = 1; spin;) {} /* HERE */
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Op op;
	MPI_Op_create(combine, 1, &op);
	MPI_Reduce(out, in, 1, MPI_INT, op, 0, WORLD);
	MPI_Barrier(WORLD);
	MPI_Finalize();
	return 0;
}
