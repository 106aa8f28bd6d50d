/* A thread that sends late is started by another, which then ends, while MPI_Init_thread runs. */
#include "healthy.h"
#include <pthread.h>

static pthread_t sender;

static void *send_late(void *nothing)
{
	for (int ready = 0; !ready; sleep(1))
		MPI_Initialized(&ready);
	sleep(A_WHILE);
	MPI_Send(&rank, 1, MPI_INT, right, 0, WORLD);
	return nothing;
}

static void *start_sender(void *nothing)
{
	usleep(3000);
	pthread_create(&sender, NULL, send_late, NULL);
	return nothing;
}

int main(void)
{
	pthread_t starter;
	pthread_create(&starter, NULL, start_sender, NULL);
	start(MPI_THREAD_MULTIPLE);
	pthread_join(starter, NULL);
	MPI_Recv(in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	pthread_join(sender, NULL);
	assert(*in == left);
	return finish();
}
