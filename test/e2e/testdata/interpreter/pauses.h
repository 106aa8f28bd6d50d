/* The ways in which a rank holds the others up. */
#pragma once
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "script.h"

static long milliseconds_now()
{
	timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static timespec span(long milliseconds) { return {milliseconds / 1000, milliseconds % 1000 * 1000000}; }

static void sleep_for(long milliseconds)
{
	for (timespec left = span(milliseconds); nanosleep(&left, &left) != 0;) {}
}

static void *compute_until(void *end)
{
	while (milliseconds_now() < *(long *)end) {}
	return nullptr;
}

static void signal_after(int signal, long milliseconds)
{
	sigevent event = {};
	event.sigev_notify = SIGEV_SIGNAL;
	event.sigev_signo = signal;
	itimerspec once = {{}, span(milliseconds)};
	timer_t timer;
	timer_create(CLOCK_MONOTONIC, &event, &timer);
	timer_settime(timer, 0, &once, nullptr);
}

/* Has the kernel stop the process after a delay, and continue it later. The timer that continues it is set
 * first, so that it cannot stop for good. The second such timer is for a machine that is very busy. */
static void stop_after(long delay, long length)
{
	signal_after(SIGCONT, delay + length);
	signal_after(SIGCONT, delay + length + 20000);
	signal_after(SIGSTOP, delay);
}

static void await_outage()
{
	for (long end = milliseconds_now() + long_pause; access("outage.on", F_OK) != 0 && milliseconds_now() < end;)
		sleep_for(5);
}

/* Asks the test, which reads this pipe, to cut the links between ranks for a while. */
static void start_outage(const Step &s, long length)
{
	FILE *pipe = fopen("outage", "w");
	s.check(pipe, "nothing can cut the network");
	fprintf(pipe, "%ld.%03ld\n", length / 1000, length % 1000);
	fclose(pipe);
	await_outage();
}

static void pause_step(const Step &s)
{
	const long short_pause = 20;
	long length = s.is("length", "long") ? long_pause : short_pause, end = milliseconds_now() + length;
	if (s.is("how", "sleep")) {
		sleep_for(length);
	} else if (s.is("how", "compute")) {
		compute_until(&end);
	} else if (s.is("how", "join")) {
		pthread_t worker;
		pthread_create(&worker, nullptr, compute_until, &end);
		pthread_join(worker, nullptr);
	} else if (s.is("how", "stop")) {
		stop_after(1, length);
		sleep_for(short_pause);
	} else if (s.is("how", "stop_later")) { /* By then the rank is most likely inside a call. */
		stop_after(1, length);
	} else if (s.is("how", "poll")) {
		const int unused_tag = 32000;
		for (int found; milliseconds_now() < end;)
			MPI_Iprobe(MPI_ANY_SOURCE, unused_tag, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
	} else if (s.is("how", "call_mpi")) {
		for (; milliseconds_now() < end; sleep_for(10))
			MPI_Barrier(MPI_COMM_SELF);
	} else if (s.is("how", "outage")) {
		start_outage(s, length);
	} else {
		s.check(s.is("how", "await_outage"), "there is no such pause");
		await_outage();
	}
}

static void alarm_step(const Step &) { signal_after(SIGALRM, long_pause); }
