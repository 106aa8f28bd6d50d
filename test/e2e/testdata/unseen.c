/* One rank, which refuses ptrace, sends from a clean-up function inside MPI_Finalize. */
#include <sys/prctl.h>

#include "healthy/healthy.h"

static int last_word(MPI_Comm comm, int key, void *value, void *extra)
{
	prctl(PR_SET_DUMPABLE, 0), sleep(A_WHILE), puts("right");
	return MPI_Send(out, 1, MPI_INT, 1, 0, WORLD);
}

int main(void)
{
	int key;
	start(MPI_THREAD_SINGLE);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, last_word, &key, NULL);
	if (rank == 0)
		MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
	if (rank == 1)
		MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
	return MPI_Finalize();
}
