/* One rank makes collectives in ways that could put its numbers out of step: through dlsym, as ctypes and
 * Julia do; from an attribute's delete function; and after one that has failed. A third rank is then late. */
#define _GNU_SOURCE
#include "healthy.h"
#include <dlfcn.h>

static MPI_Comm comms[3];

static int reduce_on(MPI_Comm comm) { return MPI_Reduce(&rank, in, 1, MPI_INT, MPI_SUM, 1, comm); }

static int on_delete(MPI_Comm comm, int key, void *value, void *extra) { return reduce_on(comms[1]); }

static void reduce_oddly(void)
{
	Dl_info library;
	int key;
	dladdr(dlsym(RTLD_DEFAULT, "MPI_Reduce"), &library);
	__typeof__(&MPI_Reduce) reduce = dlsym(dlopen(library.dli_fname, RTLD_NOW), "MPI_Reduce");
	reduce(&rank, in, 1, MPI_INT, MPI_SUM, 1, comms[0]);

	MPI_Comm own;
	MPI_Comm_dup(MPI_COMM_SELF, &own);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
	MPI_Comm_set_attr(own, key, NULL);
	MPI_Comm_free(&own);

	MPI_Comm_set_errhandler(comms[2], MPI_ERRORS_RETURN);
	assert(MPI_Bcast(in, 1, MPI_INT, 99, comms[2]) != MPI_SUCCESS);
	reduce_on(comms[2]);
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	for (int i = 0; i < 3; i++)
		MPI_Comm_dup(WORLD, &comms[i]);
	if (rank == 0)
		reduce_oddly();
	for (int i = 0; i < 3 && rank != 0; i++)
		reduce_on(comms[i]);
	for (int i = 0; i < 3; i++) {
		if (rank == 2)
			sleep(A_WHILE - 1);
		reduce_on(comms[i]);
		if (rank == 1)
			MPI_Send(in, 1, MPI_INT, 0, 0, WORLD);
		if (rank == 0)
			MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
	}
	assert(rank == 2 || *in == 3);
	return finish();
}
