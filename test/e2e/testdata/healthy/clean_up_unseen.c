/* One clean-up function ends in a jump to sleep, and so leaves no frame. The next one communicates. */
#include "healthy.h"

static int rest(MPI_Comm comm, int key, void *value, void *extra) { return sleep(rank == 0 ? A_WHILE : 0); }

static int meet(MPI_Comm comm, int key, void *value, void *extra) { return MPI_Barrier(WORLD); }

int main(void)
{
	int key;
	start(MPI_THREAD_SINGLE);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, meet, &key, NULL);
	MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, rest, &key, NULL);
	MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
	return finish();
}
