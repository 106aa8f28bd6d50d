/* Every rank takes a lock twice. With an argument, it waits for a thread instead, which computes for a while. */
#include <pthread.h>

#include "healthy/healthy.h"

static void *work(void *unused)
{
	compute(2 * A_WHILE);
	return unused;
}

int main(int argc, char **argv)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_t thread;
	start(MPI_THREAD_FUNNELED);
	pthread_mutex_lock(&lock);
	if (argc == 1)
		pthread_mutex_lock(&lock);
	else if (!pthread_create(&thread, NULL, work, NULL))
		pthread_join(thread, NULL);
	return finish();
}
