/* A stand-in for an ABI translator such as MPItrampoline. It has MPI's names, but handles of its own and a longer
 * status, and opens the real library in a scope of its own. The macro that is defined chooses which part this is. */
typedef struct {
	long source, tag, rest[6];
} Status;

#if defined ADAPTER
#include <mpi.h>
int real_init(void) { return MPI_Init(0, 0); }
int real_rank(int *rank) { return MPI_Comm_rank(MPI_COMM_WORLD, rank); }
int real_send(int *data, int to) { return MPI_Send(data, 1, MPI_INT, to, 5, MPI_COMM_WORLD); }
int real_recv(int *data, Status *theirs)
{
	MPI_Status status;
	int error = MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
	if (theirs)
		*theirs = (Status){status.MPI_SOURCE, status.MPI_TAG};
	return error;
}

#elif defined TRANSLATOR
#include <dlfcn.h>
#include <stdlib.h>
static void *adapter;
#define REAL(name) ((int (*)())dlsym(adapter, "real_" #name))
#define BOTH(name, ...) int MPI_##name(__VA_ARGS__) __attribute__((weak, alias("PMPI_" #name))); \
	int PMPI_##name(__VA_ARGS__)
static __attribute__((constructor)) void load(void) {
	adapter = dlopen(getenv("ADAPTER"), RTLD_LAZY | RTLD_LOCAL | RTLD_DEEPBIND);
}
BOTH(Init, int *argc, char ***argv) { return REAL(init)(); }
BOTH(Comm_rank, long comm, int *rank) { return REAL(rank)(rank); }
BOTH(Send, int *data, int n, long type, int to, int tag, long comm) { return REAL(send)(data, to); }
BOTH(Recv, int *data, int n, long type, int from, int tag, long comm, Status *status) {
	return REAL(recv)(data, status);
}

#else
#include <stdio.h>
int MPI_Init(int *, char ***), MPI_Comm_rank(long, int *), MPI_Send(int *, int, long, int, int, long),
	MPI_Recv(int *, int, long, int, int, long, Status *);
int main(void)
{
	int rank, got;
	MPI_Init(0, 0);
	MPI_Comm_rank(77, &rank);
	MPI_Send(&rank, 1, 88, !rank, 5, 77);
	MPI_Recv(&got, 1, 88, -1, -1, 77, NULL);
	printf("%d got %d\n", rank, got), fflush(stdout);
	return MPI_Recv(&got, 1, 88, -1, -1, 77, NULL);
}
#endif
