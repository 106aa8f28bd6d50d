/* A thread crashes while it has been asked to end, which must not save the process.
 * want: 139; signal; culprits 2
 * says: null pointer
 */
#include <pthread.h>
#include <signal.h>

#include "failure.h"

static int *volatile nowhere;

static void *crash(void *unused)
{
	pthread_cancel(pthread_self());
	*nowhere = 1; /* HERE */
	return unused;
}

static void step(void)
{
	pthread_t thread;
	signal(SIGSEGV, SIG_DFL);
	pthread_create(&thread, NULL, crash, NULL);
	pthread_join(thread, NULL);
}
