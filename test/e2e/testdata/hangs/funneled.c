/* Below MPI_THREAD_MULTIPLE, a second thread cannot send.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Recv
 */
#include "hang.h"
#include <pthread.h>

static void *rest(void *nothing)
{
	sleep(1000);
	return nothing;
}

int main(void)
{
	start(MPI_THREAD_FUNNELED);
	pthread_t thread;
	pthread_create(&thread, NULL, rest, NULL);
	MPI_Recv(in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
	MPI_Finalize();
	return 0;
}
