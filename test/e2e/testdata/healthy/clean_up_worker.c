/* MPI lives on the second thread, and one rank's clean-up function waits for a third that computes. */
#include "healthy.h"
#include <pthread.h>

static void *compress(void *nothing)
{
	compute(A_WHILE);
	return nothing;
}

static int flush(MPI_Comm comm, int key, void *value, void *extra)
{
	pthread_t thread;
	if (rank == 0 && !pthread_create(&thread, NULL, compress, NULL))
		pthread_join(thread, NULL);
	return MPI_Barrier(WORLD);
}

static void *run(void *nothing)
{
	int key;
	start(MPI_THREAD_MULTIPLE);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, flush, &key, NULL);
	MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
	finish();
	return nothing;
}

int main(void)
{
	pthread_t thread;
	return pthread_create(&thread, NULL, run, NULL) || pthread_join(thread, NULL);
}
