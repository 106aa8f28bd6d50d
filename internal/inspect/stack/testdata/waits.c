/* Waits for ever in the way that its argument names, below an inlined function and a large frame. */
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <time.h>

static void ready(void) { puts("ready"), fflush(stdout); }

static void handle(int signal)
{
	ready();
	for (volatile int spin = 1; spin;) {}
}

static inline __attribute__((always_inline)) void inlined(char way)
{
	struct timespec now;
	struct epoll_event event;
	if (way == 'h')
		signal(SIGUSR1, handle), raise(SIGUSR1);
	ready();
	if (way == 'e')
		epoll_wait(epoll_create(1), &event, 1, -1), puts("interrupted"), fflush(stdout);
	while (!clock_gettime(CLOCK_MONOTONIC, &now)) {}
}

static __attribute__((noinline)) int deep(char way)
{
	volatile char large[1 << 20];

	large[0] = 0;
	large[sizeof large - 1] = way;
	inlined(way);
	return large[0];
}

int main(int argc, char **argv)
{
	return deep(*argv[1]) + 1;
}
