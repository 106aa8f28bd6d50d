/* A null pointer in another thread.
 * want: 139; signal; culprits 2
 * says: in work .*null pointer
 */
#include <pthread.h>

#include "failure.h"

static void *work(void *nothing)
{
	*(volatile int *)nothing = 1; /* HERE */
	return NULL;
}

static void step(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
}
