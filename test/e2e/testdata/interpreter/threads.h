/* Steps that run routines as threads. */
#pragma once
#include <pthread.h>
#include <semaphore.h>

#include "script.h"

static struct Thread {
	const Step *step;
	pthread_t handle, starter;
	sem_t released;
} threads[MOST];

static volatile bool init_has_begun;

static Thread &thread_of(const Step &s) { return threads[s.number("routine")]; }

static void *run_thread(void *argument)
{
	Thread &thread = *(Thread *)argument;
	if (thread.step->find("held"))
		while (sem_wait(&thread.released) != 0) {}
	run(thread.step->number("routine"));
	return nullptr;
}

/* No library's MPI_Init_thread returns within the few milliseconds that this takes. */
static void *start_during_init(void *thread)
{
	while (!init_has_begun)
		usleep(1000);
	usleep(5000);
	pthread_create(&((Thread *)thread)->handle, nullptr, run_thread, thread);
	return nullptr;
}

/* A thread that is held starts its routine only at a later step, release. */
static void start_thread(const Step &s)
{
	Thread &thread = thread_of(s);
	thread.step = &s;
	sem_init(&thread.released, 0, 0);
	int error = s.is("held", "during_init") ? pthread_create(&thread.starter, nullptr, start_during_init, &thread)
	                                        : pthread_create(&thread.handle, nullptr, run_thread, &thread);
	s.check(error == 0, "the thread did not start");
}

static void release(const Step &s)
{
	Thread &thread = thread_of(s);
	if (thread.step->is("held", "during_init"))
		pthread_join(thread.starter, nullptr);
	sem_post(&thread.released);
}

static void join(const Step &s) { pthread_join(thread_of(s).handle, nullptr); }
