/* Calls the stub library in the ways that a recorder finds hard. The test then reads the page. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stub.h"

int MPI_Init(void *, void *), MPI_Finalize(void), MPI_Session_init(int, int, int *), MPI_Barrier(int);
int MPI_Send(void *, int, int, int, int, int), MPI_Recv(void *, int, int, int, int, int, word);
int MPI_Isend(void *, int, int, int, int, int, int *), MPI_Irecv(void *, int, int, int, int, int, int *);
int MPI_Wait(int *, word), MPI_Comm_dup(int, int *), MPI_Comm_free(int *);

/* The stub leaves a result as it finds it, so the caller chooses the handles of requests and communicators. */
static void send_and_wait(int request)
{
	MPI_Isend(NULL, 1, INT_TYPE, 1, 0, WORLD, &request);
	MPI_Wait(&request, NO_STATUS);
}

static void barrier(void) { MPI_Barrier(WORLD); }

static void receive(void) { MPI_Recv(NULL, 1, INT_TYPE, 1, 0, WORLD, NO_STATUS); }

static pthread_barrier_t all_threads;

static void *work(void *number)
{
	int own = (word)number, comm = 0x84000000 + own;
	for (int i = 0; i < 200; i++) {
		send_and_wait(0x6c000001);
		receive();
		MPI_Comm_dup(WORLD, &comm);
		MPI_Send(NULL, 1, INT_TYPE, 1, own, comm);
		MPI_Comm_free(&comm);
	}
	pthread_barrier_wait(&all_threads);
	return NULL;
}

static void run_threads(int n)
{
	pthread_t threads[n];
	pthread_barrier_init(&all_threads, NULL, n);
	for (word i = 0; i < (word)n; i++)
		pthread_create(&threads[i], NULL, work, (void *)i);
	for (int i = 0; i < n; i++)
		pthread_join(threads[i], NULL);
}

static void few_threads(void) { run_threads(8); }

static void many_threads(void) { run_threads(80); }

static void *take_over_slot(void *unused)
{
	int shared = 0x6c000001, own = 0xac000001;
	MPI_Wait(&shared, NO_STATUS);
	MPI_Irecv(NULL, 1, INT_TYPE, 1, 5, WORLD, &own);
	return unused;
}

static void let_another_thread_in(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, take_over_slot, NULL);
	pthread_join(thread, NULL);
}

static void shared_handle(void)
{
	int shared = 0x6c000001;
	MPI_Isend(NULL, 1, INT_TYPE, 1, 0, WORLD, &shared);
	stub.during = let_another_thread_in;
	MPI_Wait(&shared, NO_STATUS);
}

static jmp_buf escape;

static void jump(void) { longjmp(escape, 1); }

static __attribute__((noinline)) void barrier_from_deeper(void)
{
	volatile char used[4096];
	for (size_t i = 0; i < sizeof used; i++)
		used[i] = 0;
	MPI_Barrier(WORLD);
	used[0]++;
}

static void jump_out(void)
{
	stub.during = jump;
	if (!setjmp(escape))
		MPI_Recv(NULL, 1, INT_TYPE, 1, 0, WORLD, NO_STATUS);
	MPI_Barrier(WORLD);
	stub.during = jump;
	if (!setjmp(escape))
		MPI_Recv(NULL, 1, INT_TYPE, 1, 0, WORLD, NO_STATUS);
	barrier_from_deeper();
}

static void nested(void)
{
	stub.during = barrier;
	receive();
}

static void failed_collective(void)
{
	stub.result = 13;
	barrier();
}

static int child;

static void fork_now(void) { child = fork(); }

static void forks(void)
{
	int status;
	stub.during = fork_now;
	barrier();
	if (!child) {
		barrier();
		MPI_Finalize();
		_exit(0);
	}
	if (waitpid(child, &status, 0) < 0 || status)
		exit(1);
}

static volatile sig_atomic_t alarms;

static void on_alarm(int number)
{
	(void)number;
	alarms++;
	barrier();
}

static void signals(void)
{
	signal(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
	while (alarms < 400)
		send_and_wait(0x6c000001);
	signal(SIGALRM, SIG_IGN);
}

static void session(void)
{
	int handle = 0;
	MPI_Session_init(0, 0, &handle);
	barrier();
}

static void too_many_requests(void)
{
	for (int request = 1; request < 10000; request++)
		MPI_Irecv(NULL, 1, INT_TYPE, 1, 0, WORLD, &request);
}

static void too_many_peers(void)
{
	for (int peer = 0; peer < 20000; peer++)
		MPI_Send(NULL, 1, INT_TYPE, peer, 0, WORLD);
}

static void too_many_communicators(void)
{
	for (int comm = 1; comm < 3000; comm++) {
		MPI_Comm_dup(WORLD, &comm);
		MPI_Barrier(comm);
	}
}

int main(int argc, char **argv)
{
#define HAZARD(name) {#name, name}
	const struct {
		const char *name;
		void (*run)(void);
	} hazards[] = {
		HAZARD(few_threads), HAZARD(many_threads), HAZARD(shared_handle), HAZARD(jump_out), HAZARD(nested),
		HAZARD(failed_collective), HAZARD(forks), HAZARD(signals), HAZARD(session),
		HAZARD(too_many_requests), HAZARD(too_many_peers), HAZARD(too_many_communicators),
	};
	stub_level = MULTIPLE;
	errno = EDOM;
	MPI_Init(NULL, NULL);
	if (errno != EDOM)
		return puts("errno has changed");
	for (size_t i = 0; i < sizeof hazards / sizeof *hazards; i++)
		if (argc > 1 && !strcmp(argv[1], hazards[i].name)) {
			hazards[i].run();
			return 0;
		}
	return 2;
}
