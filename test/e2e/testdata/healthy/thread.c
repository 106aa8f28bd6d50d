/* All main threads wait in a ring, and second threads send late. */
#include "healthy.h"
#include <pthread.h>

static void *send_late(void *nothing)
{
	sleep(A_WHILE);
	MPI_Send(&rank, 1, MPI_INT, right, 0, WORLD);
	return nothing;
}

int main(void)
{
	start(MPI_THREAD_MULTIPLE);
	pthread_t thread;
	pthread_create(&thread, NULL, send_late, NULL);
	MPI_Recv(in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	pthread_join(thread, NULL);
	assert(*in == left);
	return finish();
}
