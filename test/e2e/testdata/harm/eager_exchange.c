/* Two ranks send 1 KiB to each other before they receive. That relies on buffering, and runs on every library. */
#include "../healthy/healthy.h"

int main(void)
{
	start(MPI_THREAD_SINGLE);
	puts("ready"), fflush(stdout);
	while (access("go", F_OK))
		usleep(10000);
	MPI_Send(out, 1024, MPI_CHAR, right, 0, WORLD);
	MPI_Recv(in, 1024, MPI_CHAR, left, 0, WORLD, MPI_STATUS_IGNORE);
	return finish();
}
