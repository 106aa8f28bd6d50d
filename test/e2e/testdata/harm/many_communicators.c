/* Rank 0 has more communicators than the recorder follows, before all ranks make a further one and use it. */
#include "../healthy/healthy.h"

int main(void)
{
	MPI_Comm comm;
	start(MPI_THREAD_SINGLE);
	for (int i = 0; rank == 0 && i < 2100; i++)
		MPI_Comm_dup(MPI_COMM_SELF, &comm);
	MPI_Comm_dup(WORLD, &comm);
	for (int i = 0; i < 10; i++)
		MPI_Allreduce(&rank, in, 1, MPI_INT, MPI_SUM, comm);
	assert(*in == 1);
	return finish();
}
