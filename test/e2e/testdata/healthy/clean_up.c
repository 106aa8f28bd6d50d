/* One rank sends from a clean-up function, inside MPI_Finalize. */
#include "healthy.h"

static int last_word(MPI_Comm comm, int key, void *value, void *extra)
{
	if (rank == 0)
		sleep(A_WHILE), *in = 42;
	MPI_Bcast(in, 1, MPI_INT, 0, WORLD);
	assert(*in == 42);
	return MPI_SUCCESS;
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	int key;
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, last_word, &key, NULL);
	MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
	return finish();
}
