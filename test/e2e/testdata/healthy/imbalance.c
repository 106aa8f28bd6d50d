/* One rank has all the work. */
#include "healthy.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	if (rank == 1)
		compute(A_WHILE);
	MPI_Allreduce(&rank, in, 1, MPI_INT, MPI_SUM, WORLD);
	assert(*in == 3);
	return finish();
}
