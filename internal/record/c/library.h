/* The MPI library behind the recorder: its functions, and the constants of its ABI. */

static struct {
	word world, self, no_comm, no_request, no_type, no_status;
	int any_source, any_tag;
	int serialized; /* the last thread level below MPI_THREAD_MULTIPLE */
	int status_size, source_at; /* in bytes and in ints; the tag follows the source */
	int short_handles;
	function barrier, comm_rank, comm_size, comm_remote_size, comm_test_inter, comm_group, comm_remote_group, win_get_group;
	function group_size, group_translate_ranks, group_free, type_size_x, test_cancelled, query_thread;
} mpi;

static int is_ours(void *symbol)
{
	Dl_info theirs, ours;
	return dladdr(symbol, &theirs) && dladdr((void *)is_ours, &ours) && theirs.dli_fbase == ours.dli_fbase;
}

struct object {
	int skip;
	const char *name;
};

static int nth_object(struct dl_phdr_info *info, size_t size, void *data)
{
	struct object *object = data;
	object->name = info->dlpi_name;
	return object->skip-- == 0;
}

/* find_next also looks in libraries that were opened with RTLD_LOCAL, as Python opens them. */
static void *find_next(const char *name)
{
	void *symbol = dlsym(RTLD_NEXT, name);
	for (int i = 1; !symbol; i++) {
		struct object object = {i, NULL};
		if (!dl_iterate_phdr(nth_object, &object))
			break;
		void *handle = *object.name ? dlopen(object.name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
		if (handle && (symbol = dlsym(handle, name)) && is_ours(symbol))
			symbol = NULL;
		if (handle)
			dlclose(handle);
	}
	dlerror(); /* the program must not find our errors */
	return symbol;
}

/* A C program holds its own copy of Open MPI's objects, and that is the one in use. */
static word find_object(const char *name)
{
	void *symbol = dlsym(RTLD_DEFAULT, name);
	return (word)(symbol ? symbol : find_next(name));
}

static int find_constants(void)
{
	Dl_info library;
	void *init = find_next("PMPI_Init");
	if (!init || !dladdr(init, &library))
		return 0;
	if (strstr(library.dli_fname, "libmpi_abi")) {
		mpi.world = 0x101, mpi.self = 0x102, mpi.no_comm = 0x100, mpi.no_request = 0x180, mpi.no_type = 0x200;
		mpi.any_source = -1, mpi.any_tag = -2, mpi.serialized = 2048, mpi.status_size = 32;
	} else if ((mpi.world = find_object("ompi_mpi_comm_world"))) {
		mpi.self = find_object("ompi_mpi_comm_self"), mpi.no_comm = find_object("ompi_mpi_comm_null");
		mpi.no_request = find_object("ompi_request_null"), mpi.no_type = find_object("ompi_mpi_datatype_null");
		mpi.any_source = -1, mpi.any_tag = -1, mpi.serialized = 2, mpi.status_size = 24;
	} else if (find_next("MPIR_Dup_fn")) {
		mpi.world = 0x44000000, mpi.self = 0x44000001, mpi.no_comm = 0x04000000, mpi.no_request = 0x2c000000, mpi.no_type = 0x0c000000;
		mpi.any_source = -2, mpi.any_tag = -1, mpi.serialized = 2, mpi.status_size = 20, mpi.source_at = 2;
		mpi.no_status = 1, mpi.short_handles = 1;
	}
	return mpi.world != 0;
}

/* find_library reports whether the library is one that can be recorded. */
static int find_library(void)
{
#define FIND(field, name) (mpi.field = (function)find_next("PMPI_" #name))
	return find_constants() && FIND(barrier, Barrier) && FIND(comm_rank, Comm_rank) && FIND(comm_size, Comm_size) &&
	       FIND(comm_remote_size, Comm_remote_size) && FIND(comm_test_inter, Comm_test_inter) && FIND(comm_group, Comm_group) &&
	       FIND(comm_remote_group, Comm_remote_group) && FIND(win_get_group, Win_get_group) && FIND(group_size, Group_size) &&
	       FIND(group_translate_ranks, Group_translate_ranks) && FIND(group_free, Group_free) && FIND(type_size_x, Type_size_x) &&
	       FIND(test_cancelled, Test_cancelled) && FIND(query_thread, Query_thread);
#undef FIND
}

/* The upper half of a register that holds an int is arbitrary. */
static inline word handle(word argument) { return mpi.short_handles ? (uint32_t)argument : argument; }

static inline word handle_at(word array, int i) { return mpi.short_handles ? ((uint32_t *)array)[i] : ((word *)array)[i]; }

/* narrow gives a large-count call to the plain form. A program that imports such names weakly, as mpi4py does,
 * finds the recorder's and so believes that the library has them. It returns 0 if a count does not fit. */
static int narrow(struct invocation *in)
{
	int members = 0, peers = 0, inter = 0, *next = NULL;
	if (HAS(counts) || HAS(shares)) {
		function size = (function)find_next("PMPI_Comm_size"), test_inter = (function)find_next("PMPI_Comm_test_inter");
		if (size(ARG(comm), &members) || test_inter(ARG(comm), &inter))
			return 0;
		if (peers = members, inter && ((function)find_next("PMPI_Comm_remote_size"))(ARG(comm), &peers))
			return 0;
		if (!(in->memory = next = malloc(sizeof(int) * 4 * (members + peers))))
			return 0;
	}
	for (int i = 1; i <= in->shape->arity; i++) {
		int name = in->shape->names[i];
		if ((name == P_count || name == P_rootcount || name == P_n) && (int64_t)in->args[i] > INT32_MAX)
			return 0;
		if ((name == P_counts || name == P_shares) && in->args[i]) {
			const int64_t *wide = (const int64_t *)in->args[i];
			in->args[i] = (word)next;
			for (int j = 0; j < (name == P_counts ? peers : members); j++)
				if ((*next++ = wide[j]) != wide[j])
					return 0;
		}
	}
	return 1;
}
