/* The functions of the stub library that stub.h describes. */
#include <string.h>

#include "stub.h"

__thread struct stub stub;
int stub_level;

/* note keeps the arguments of the thread's first call, and runs the function that the test has set for this call. */
static int note(const char *name, const word *args)
{
	void (*during)(void) = stub.during;
	if (!stub.reached) {
		stub.reached = name;
		memcpy(stub.args, args, sizeof stub.args);
	}
	stub.during = NULL;
	if (during)
		during();
	return stub.result;
}

/* MPI_x and PMPI_x are different functions here, so that a call which reaches the wrong one shows. */
#define STUB(name) int name(TWELVE) { return note(#name, (word[]){a, b, c, d, e, f, g, h, i, j, k, l}); }
#define CALL(name, ...) STUB(MPI_##name) STUB(PMPI_##name)
#define CALL_AND_LARGE(name, ...) CALL(name) CALL(name##_c)
#include "call_list.gen.h"

/* The recorder calls these itself. Every communicator and group has two members, of which this is the first. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
void MPIR_Dup_fn(void) {}
int PMPI_Comm_rank(int comm, int *rank) { return *rank = 0; }
int PMPI_Comm_size(int comm, int *size) { return *size = 2, 0; }
int PMPI_Comm_test_inter(int comm, int *inter) { return *inter = 0; }
int PMPI_Comm_group(int comm, int *group) { return *group = 1, 0; }
int PMPI_Comm_remote_group(int comm, int *group) { return *group = 1, 0; }
int PMPI_Win_get_group(int window, int *group) { return *group = 1, 0; }
int PMPI_Comm_get_attr(int comm, int key, void *value, int *found) { return *found = 0; }
int PMPI_Comm_set_attr(int comm, int key, void *value) { return 0; }
int PMPI_Group_size(int group, int *size) { return *size = 2, 0; }
int PMPI_Group_free(int *group) { return 0; }
int PMPI_Type_size_x(int type, int64_t *size) { return *size = 4, 0; }
int PMPI_Test_cancelled(void *status, int *cancelled) { return *cancelled = 0; }
int PMPI_Query_thread(int *level) { return *level = stub_level, 0; }
int PMPI_Get_library_version(char *version, int *length) { return *length = 4, !strcpy(version, "stub"); }

int PMPI_Group_translate_ranks(int from, int n, int *ranks, int to, int *result)
{
	memcpy(result, ranks, n * sizeof n);
	return 0;
}
