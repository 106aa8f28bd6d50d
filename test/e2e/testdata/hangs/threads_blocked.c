/* Every thread of both ranks waits.
 * want: 2 ranks; deadlock, proven; culprits 0-1; MPI_Recv
 */
#include "hang.h"
#include <pthread.h>

static void *receive(void *buffer)
{
	MPI_Recv(buffer, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE); /* HERE */
	return NULL;
}

int main(void)
{
	start(MPI_THREAD_MULTIPLE);
	pthread_t thread;
	pthread_create(&thread, NULL, receive, in);
	receive(in + 1);
	MPI_Finalize();
	return 0;
}
