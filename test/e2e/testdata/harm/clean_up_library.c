/* A library whose clean-up function is slow on one rank, and which starts a service thread in its
 * MPI_Init_thread, as a tool does. With -DPROGRAM, this is the program that is linked to it. */
#include "../healthy/healthy.h"
#include <pthread.h>

#ifdef PROGRAM
int main(void)
{
	start(MPI_THREAD_MULTIPLE);
	MPI_Recv(in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	return finish();
}
#else
static pthread_t service;

static void *serve(void *nothing)
{
	sleep(A_WHILE);
	MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size, 0, WORLD);
	return nothing;
}

static int flush(MPI_Comm comm, int key, void *value, void *extra)
{
	pthread_join(service, NULL);
	if (rank == 0)
		sleep(A_WHILE);
	MPI_Barrier(WORLD);
	return MPI_SUCCESS;
}

int MPI_Init_thread(int *argc, char ***argv, int wanted, int *level)
{
	int error = PMPI_Init_thread(argc, argv, wanted, level), key;
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, flush, &key, NULL);
	MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
	pthread_create(&service, NULL, serve, NULL);
	return error;
}
#endif
