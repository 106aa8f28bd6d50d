/* A program opens two plug-ins, each in a scope of its own, as Python does. One uses a real MPI
 * library, and the other its own serial stubs. The macro that is defined chooses which part this is. */
#if defined STUBS
int MPI_Init(int *argc, char ***argv) { return 0; }
int MPI_Finalize(void) { return 0; }
int MPI_Allreduce(int *in, int *out, int n, int type, int op, int comm) { return *out = *in, 0; }

#elif defined SERIAL
int MPI_Init(int *, char ***), MPI_Finalize(void), MPI_Allreduce(int *, int *, int, int, int, int);
int solve(void)
{
	int sum = 0;
	MPI_Init(0, 0);
	MPI_Allreduce(&(int){7}, &sum, 1, 0, 0, 0);
	MPI_Finalize();
	return sum;
}

#elif defined PARALLEL
#include "../hangs/hang.h"
int begin(void) { return start(MPI_THREAD_SINGLE), 0; }
int sum(void) { return MPI_Allreduce(&(int){rank + 1}, in, 1, MPI_INT, MPI_SUM, WORLD), *in; }
int hang(void) { return MPI_Recv(in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE); }

#else
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
static int call(void *plugin, const char *name) { return ((int (*)(void))dlsym(plugin, name))(); }

/* It takes the two plug-ins, and the one to open first. */
int main(int argc, char **argv)
{
	dlclose(dlopen(argv[2], RTLD_NOW)); /* as a program does that tries which libraries there are */
	dlopen(argv[3], RTLD_NOW);
	void *serial = dlopen(argv[1], RTLD_NOW), *parallel = dlopen(argv[2], RTLD_LAZY);
	call(parallel, "begin");
	int own = call(serial, "solve");
	printf("%d %d\n", own, call(parallel, "sum")), fflush(stdout);
	return call(parallel, "hang");
}
#endif
