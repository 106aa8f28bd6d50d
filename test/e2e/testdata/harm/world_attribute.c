/* A delete function of MPI_COMM_WORLD makes a collective. One rank sets it before the first collective, and
 * the other after. */
#include "../healthy/healthy.h"

static int sum(MPI_Comm comm, int key, void *value, void *extra) {
	return MPI_Allreduce(&rank, in, 1, MPI_INT, MPI_SUM, WORLD);
}

int main(void)
{
	int key;
	start(MPI_THREAD_SINGLE);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum, &key, NULL);
	if (rank == 0)
		MPI_Comm_set_attr(WORLD, key, NULL);
	MPI_Bcast(in, 1, MPI_INT, 0, WORLD);
	if (rank != 0)
		MPI_Comm_set_attr(WORLD, key, NULL);
	return finish();
}
