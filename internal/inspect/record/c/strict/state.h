/* The state that all checks share, its lock, and the library's functions and constants that only they need. */

/* These read the invocation that a variable named "in" points to, by the names in gen/checks.go. */
#define CHECK (&checks[in->signature->op])
#define GIVES(name) (CHECK->position[C_##name] != 0)
#define GIVEN(name) (in->args[CHECK->position[C_##name]])
#define GIVEN_COUNT(name) (in->id & FORM_LARGE ? (int64_t)GIVEN(name) : (int)GIVEN(name))

static struct {
	int is_on, has_finished;
	int rank, size;       /* in the world */
	word side;            /* a duplicate of MPI_COMM_WORLD, for the checks' own messages */
	int asks_for_excuses; /* the user has suppressions, so the agent is asked about each place */
	word finalized_at;    /* the place of the call of MPI_Finalize */
	char is_locked;
} strict;

static __thread struct {
	uint16_t outer_op; /* one more than the op of the checked call that the thread is in, or 0 */
	uint8_t holds_lock;
} strict_thread __attribute__((tls_model("initial-exec")));

/* enter takes the lock of all the checks' tables. Its holder makes no call that waits for another rank, except in
 * MPI_Finalize. Any call that the library makes meanwhile passes unchecked. */
static void enter(void)
{
	while (__atomic_test_and_set(&strict.is_locked, __ATOMIC_ACQUIRE))
		sched_yield();
	strict_thread.holds_lock = 1;
}

static void leave(void)
{
	strict_thread.holds_lock = 0;
	__atomic_clear(&strict.is_locked, __ATOMIC_RELEASE);
}

static void sleep_for(struct timespec left)
{
	int saved = errno;
	while (syscall(SYS_nanosleep, &left, &left) && errno == EINTR)
		continue;
	errno = saved;
}

/* allocate returns cleared memory. Without it the ranks' checks would fall out of step, so it does not return then. */
static void *allocate(size_t bytes)
{
	void *memory = calloc(1, bytes ? bytes : 1);
	if (!memory)
		abort();
	return memory;
}

#define STRICT_UTILITIES(X)                                                                                   \
	X(Comm_dup) X(Comm_free) X(Comm_remote_size) X(Bcast) X(Alltoall) X(Iallreduce) X(Isend) X(Iprobe) X(Recv) \
	X(Test) X(Wait) X(Op_create) X(Op_free) X(Pack) X(Pack_size) X(Get_elements_x) X(Type_contiguous)          \
	X(Type_commit) X(Type_free) X(Type_get_envelope) X(Type_get_contents) X(Type_get_extent_x)                 \
	X(Type_get_true_extent_x)

static struct {
#define FIELD(name) function name;
	STRICT_UTILITIES(FIELD)
#undef FIELD
	function Type_get_envelope_c, Type_get_contents_c; /* The library may lack these two. */
	word byte, in_place;
	int no_peer; /* MPI_PROC_NULL */
} lib;

/* find_original returns the library's own function, also where the symbol leads to a wrapper by now. */
static function find_original(const char *name)
{
	function found = find_function(&mpi.object, name);
	for (int id = 0; found && id < OP_COUNT * FORM_COUNT; id++)
		if (wrappers[id] == found)
			return originals[id];
	return found;
}

static int find_strict_utilities(void)
{
#define FIND(name) && (lib.name = find_original("PMPI_" #name))
	if (!(1 STRICT_UTILITIES(FIND)))
		return 0;
#undef FIND
	lib.Type_get_envelope_c = find_original("PMPI_Type_get_envelope_c");
	lib.Type_get_contents_c = find_original("PMPI_Type_get_contents_c");
	lib.byte = mpi.abi == OPEN_MPI ? mpi.Type_f2c(1) : mpi.abi == MPICH ? 0x4c00010d : 0x247;
	lib.in_place = mpi.abi == MPICH ? (word)-1 : 1;
	lib.no_peer = mpi.abi == OPEN_MPI ? -2 : mpi.abi == MPICH ? -1 : -3;
	return 1;
}

/* A status is large enough for that of any library. */
struct status {
	word room[4];
};

static inline int source_in(const void *status) { return ((const int *)status)[mpi.source_index]; }

static inline int tag_in(const void *status) { return ((const int *)status)[mpi.source_index + 1]; }

/* is_complete tests a request of the checks' own. */
static int is_complete(word *request)
{
	int flag = 0;
	lib.Test(request, &flag, mpi.status_ignore);
	return flag;
}
