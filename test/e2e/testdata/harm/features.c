/* Tests for MPI's calls as programs do, by weak symbols and by dlsym, and uses half of a thread's small stack. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define WEAK __attribute__((weak))
WEAK int MPI_Init(), MPI_Isendrecv(), MPI_Recv_c(), MPI_Session_init(), MPI_Send(), PMPI_Send();

static void *use_stack(void *nothing)
{
	volatile char room[8192];
	for (size_t i = 0; i < sizeof room; i++)
		room[i] = 1;
	return nothing;
}

int main(void)
{
	Dl_info where = {.dli_fname = "nowhere"};
	pthread_attr_t small;
	pthread_t thread;
	dlsym(RTLD_DEFAULT, "absent");
	if (MPI_Init)
		dladdr(MPI_Init, &where);
	printf("%d %d %d %d %d %d %s\n", !MPI_Init, !MPI_Isendrecv, !MPI_Recv_c, !MPI_Session_init,
		!dlerror(), MPI_Send == PMPI_Send, where.dli_fname);
	printf("%d %d\n", !dlsym(RTLD_DEFAULT, "MPI_Comm_idup_with_info"), dlsym(RTLD_DEFAULT, "MPI_Send") == MPI_Send);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 16384);
	if (!pthread_create(&thread, &small, use_stack, NULL))
		pthread_join(thread, NULL);
	return 0;
}
