/* Every rank is inside MPI while a slow operator runs. */
#include "healthy.h"

static void add(void *a, void *b, int *n, MPI_Datatype *type)
{
	compute(A_WHILE / 2);
	*(int *)b += *(int *)a;
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Op op;
	MPI_Op_create(add, 1, &op);
	MPI_Reduce(&rank, in, 1, MPI_INT, op, 0, WORLD);
	MPI_Bcast(in, 1, MPI_INT, 0, WORLD);
	assert(*in == 3);
	return finish();
}
