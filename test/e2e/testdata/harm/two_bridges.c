/* Rank 0 makes pairs of intercommunicators in turn. Rank 1 makes each pair in two threads, of which the
 * first is slow. */
#include "../healthy/healthy.h"
#include <pthread.h>

enum { PAIRS = 30 };
static MPI_Comm own[2], peers[2], bridges[PAIRS][2];
static int pair;

static void *make(void *which)
{
	long i = (long)which;
	if (rank == 1 && i == 0 && nice(3) < 0)
		abort();
	MPI_Intercomm_create(own[i], 0, peers[i], !rank, i, &bridges[pair][i]);
	return NULL;
}

int main(void)
{
	pthread_t threads[2];
	start(MPI_THREAD_MULTIPLE);
	for (int i = 0; i < 2; i++)
		MPI_Comm_dup(MPI_COMM_SELF, &own[i]), MPI_Comm_dup(WORLD, &peers[i]);
	for (pair = 0; pair < PAIRS; pair++) {
		for (long i = 0; i < 2; i++)
			rank ? (void)pthread_create(&threads[i], NULL, make, (void *)i) : (void)make((void *)i);
		for (int i = 0; i < 2 && rank; i++)
			pthread_join(threads[i], NULL);
	}
	for (pair = 0; pair < PAIRS; pair++)
		MPI_Barrier(bridges[pair][0]), MPI_Allreduce(&rank, in, 1, MPI_INT, MPI_SUM, bridges[pair][1]);
	sleep(rank ? A_WHILE : 0);
	return finish();
}
