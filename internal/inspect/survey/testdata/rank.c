/* A rank that prints a line and then blocks for ever, in the way that its argument names. It is linked to the
 * recorder's stub library, and this file is also built into that library, with IN_LIBRARY defined. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "stub.h"

void block(void);

#ifdef IN_LIBRARY

void block(void)
{
	write(1, "\n", 1);
	for (;;)
		pause();
}

#else

int MPI_Init(void *, void *), MPI_Barrier(int), MPI_Session_init(int, int, int *);
int MPI_Recv(void *, int, int, int, int, int, word);

static void on_alarm(int number) {}

static void *idle(void *unused)
{
	for (;;)
		pause();
}

static void own_code(void) { block(); }

int main(int argc, char **argv)
{
	const char *way = argv[1];
	pthread_t thread;
	int session;
	stub_level = strcmp(way, "thread") ? 0 : MULTIPLE;
	MPI_Init(NULL, NULL);
	MPI_Barrier(WORLD);
	if (!strcmp(way, "thread"))
		pthread_create(&thread, NULL, idle, NULL);
	if (!strcmp(way, "alarm"))
		signal(SIGALRM, on_alarm);
	if (!strcmp(way, "session"))
		MPI_Session_init(0, 0, &session);
	stub.during = strcmp(way, "callback") ? block : own_code;
	MPI_Recv(NULL, 1, INT_TYPE, 1, 0, WORLD, NO_STATUS);
	return 0;
}

#endif
