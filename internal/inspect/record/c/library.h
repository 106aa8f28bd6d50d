/* The MPI library behind the recorder: its ABI, and the functions that the recorder calls itself. */

enum abi { UNKNOWN_ABI, OPEN_MPI, MPICH, STANDARD_ABI };

/* The utilities are the library's functions that the recorder calls for itself. */
#define COMMON_UTILITIES(X)                                                                              \
	X(Barrier) X(Comm_rank) X(Comm_size) X(Comm_test_inter) X(Comm_group) X(Comm_remote_group)           \
	X(Comm_create_keyval) X(Comm_get_attr) X(Comm_set_attr) X(Win_get_group) X(Group_size) X(Group_free) \
	X(Group_translate_ranks) X(Type_size_x) X(Test_cancelled) X(Query_thread) X(Get_library_version)
#define OPEN_MPI_UTILITIES(X) X(Comm_f2c) X(Request_f2c) X(Type_f2c) X(Errhandler_f2c)

static struct {
	enum abi abi;
	struct object object;
	int bypassed; /* a reference to the library could not be redirected */
	/* These are the library's constants, such as MPI_COMM_WORLD and MPI_STATUS_IGNORE. */
	word world, self, comm_null, request_null, type_null, status_ignore, errors_are_fatal, errors_return;
	word operators[OPERATOR_OWN]; /* the predefined ones, by their enum operator */
	int any_source, any_tag, lock_exclusive;
	int serialized;   /* MPI_THREAD_SERIALIZED, the last level below MPI_THREAD_MULTIPLE */
	int status_size;  /* in bytes */
	int source_index; /* of MPI_SOURCE among the ints of a status; MPI_TAG is the next */
#define FIELD(name) function name;
	COMMON_UTILITIES(FIELD)
#undef FIELD
#define FIELD(name) word (*name)(int);
	OPEN_MPI_UTILITIES(FIELD)
#undef FIELD

	/* The library may lack these two. */
	function Type_get_name;
	word (*Op_f2c)(int);
} mpi;

/* abi_of tells the ABI from the symbols that the object itself defines, and ignores what else is loaded. A translator
 * such as MPItrampoline, or a set of serial stubs, has MPI's names but handles of its own, and so is unknown. */
static enum abi abi_of(const struct object *o)
{
#define DEFINES(name) && find_function(o, "PMPI_" #name)
	if (!(1 DEFINES(Init) COMMON_UTILITIES(DEFINES)))
		return UNKNOWN_ABI;
	if (!strncmp(o->soname, "libmpi_abi.", strlen("libmpi_abi.")))
		return STANDARD_ABI;
	if (find_symbol(o, "ompi_mpi_comm_world").found OPEN_MPI_UTILITIES(DEFINES))
		return OPEN_MPI;
	return find_symbol(o, "MPIR_Dup_fn").found ? MPICH : UNKNOWN_ABI;
#undef DEFINES
}

/* find_utilities must run before the library's symbols are redirected, so that the recorder does not call itself. */
static void find_utilities(const struct object *library)
{
	mpi.abi = abi_of(library);
	mpi.object = *library;
	mpi.bypassed = 0;
#define FIND(name) mpi.name = (void *)find_function(library, "PMPI_" #name);
	COMMON_UTILITIES(FIND)
	OPEN_MPI_UTILITIES(FIND)
	FIND(Type_get_name)
	FIND(Op_f2c)
#undef FIND
}

/* find_constants needs MPI_Init to have returned. */
static void find_constants(void)
{
	switch (mpi.abi) {
	case OPEN_MPI:
		/* Its handles are addresses of variables, which a program may have copies of. Only converting their Fortran
		 * numbers gives the right address in every kind of program. */
		mpi.world = mpi.Comm_f2c(0);
		mpi.self = mpi.Comm_f2c(1);
		mpi.comm_null = mpi.Comm_f2c(2);
		mpi.request_null = mpi.Request_f2c(0);
		mpi.type_null = mpi.Type_f2c(0);
		mpi.errors_are_fatal = mpi.Errhandler_f2c(1);
		mpi.errors_return = mpi.Errhandler_f2c(2);
		mpi.any_source = -1;
		mpi.any_tag = -1;
		mpi.serialized = 2;
		mpi.status_size = 24;
		mpi.lock_exclusive = 1;
		for (int i = OPERATOR_MAX; i < OPERATOR_OWN && mpi.Op_f2c; i++)
			mpi.operators[i] = mpi.Op_f2c(i);
		break;
	case MPICH:
		mpi.world = 0x44000000;
		mpi.self = 0x44000001;
		mpi.comm_null = 0x04000000;
		mpi.request_null = 0x2c000000;
		mpi.type_null = 0x0c000000;
		mpi.status_ignore = 1;
		mpi.errors_are_fatal = 0x54000000;
		mpi.errors_return = 0x54000001;
		mpi.any_source = -2;
		mpi.any_tag = -1;
		mpi.serialized = 2;
		mpi.status_size = 20;
		mpi.source_index = 2;
		mpi.lock_exclusive = 234;
		for (int i = OPERATOR_MAX; i <= OPERATOR_BXOR; i++)
			mpi.operators[i] = 0x58000000 + i;
		mpi.operators[OPERATOR_MINLOC] = 0x5800000b;
		mpi.operators[OPERATOR_MAXLOC] = 0x5800000c;
		break;
	default: /* the standard ABI */
		mpi.world = 0x101;
		mpi.self = 0x102;
		mpi.comm_null = 0x100;
		mpi.request_null = 0x180;
		mpi.type_null = 0x200;
		mpi.errors_are_fatal = 0x141;
		mpi.errors_return = 0x143;
		mpi.any_source = -1;
		mpi.any_tag = -2;
		mpi.serialized = 2048;
		mpi.status_size = 32;
		mpi.lock_exclusive = 301;
		static const uint8_t operators[OPERATOR_OWN] = {
			[OPERATOR_SUM] = 0x21, [OPERATOR_MIN] = 0x22, [OPERATOR_MAX] = 0x23, [OPERATOR_PROD] = 0x24,
			[OPERATOR_BAND] = 0x28, [OPERATOR_BOR] = 0x29, [OPERATOR_BXOR] = 0x2a, [OPERATOR_LAND] = 0x30,
			[OPERATOR_LOR] = 0x31, [OPERATOR_LXOR] = 0x32, [OPERATOR_MINLOC] = 0x38, [OPERATOR_MAXLOC] = 0x39,
		};
		for (int i = OPERATOR_MAX; i < OPERATOR_OWN; i++)
			mpi.operators[i] = operators[i];
	}
}

/* handle returns the handle that an argument holds. MPICH's handles are ints, and the upper half of a register that
 * holds an int is arbitrary. */
static inline word handle(word argument) { return mpi.abi == MPICH ? (uint32_t)argument : argument; }

static inline int handle_size(void) { return mpi.abi == MPICH ? sizeof(uint32_t) : sizeof(word); }

/* handle_at returns an element of an array of handles. */
static inline word handle_at(word array, int i)
{
	return mpi.abi == MPICH ? ((uint32_t *)array)[i] : ((word *)array)[i];
}

/* type_size returns the size of a datatype, or -1. It does not ask the library about a handle that is plainly invalid,
 * so that the error is raised by the program's own call. */
static int64_t type_size(word type)
{
	enum { MPICH_DATATYPE = 3 }; /* in bits 26 to 29 of a handle; bits 30 and 31 are 0 in one that is invalid */
	int64_t size;
	if (!type || type == mpi.type_null)
		return -1;
	if (mpi.abi == MPICH && ((type >> 26 & 15) != MPICH_DATATYPE || !(type >> 30)))
		return -1;
	return mpi.Type_size_x(type, &size) ? -1 : size;
}

static enum operator operator_of(word handle)
{
	int operator = OPERATOR_MAX;
	while (operator < OPERATOR_OWN && mpi.operators[operator] != handle)
		operator++;
	return operator;
}

static int starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

/* is_listed reports whether a name, apart from any digits at its end, is one of the words in a list. */
static int is_listed(const char *name, const char *list)
{
	size_t length = strlen(name);
	while (length && name[length - 1] >= '0' && name[length - 1] <= '9')
		length--;
	for (size_t n; *list; list += n + (list[n] == ' '))
		if ((n = strcspn(list, " ")) == length && !strncmp(name, list, n))
			return 1;
	return 0;
}

#define REAL_TYPES "FLOAT DOUBLE LONG_DOUBLE REAL DOUBLE_PRECISION"
#define COMPLEX_TYPES \
	"COMPLEX DOUBLE_COMPLEX C_COMPLEX C_FLOAT_COMPLEX C_DOUBLE_COMPLEX CXX_FLOAT_COMPLEX CXX_DOUBLE_COMPLEX"
#define SIGNED_TYPES "INT LONG LONG_LONG LONG_LONG_INT SHORT INTEGER INT16_T INT32_T INT64_T"
#define UNSIGNED_TYPES "UNSIGNED UNSIGNED_LONG UNSIGNED_LONG_LONG UNSIGNED_SHORT UINT16_T UINT32_T UINT64_T"

/* numbers_of returns FLOATING or INTEGERS for a valid datatype that is predefined and holds such numbers, and otherwise
 * 0. Characters and bytes may stand for any data, so they are neither. It goes by the name, because there are dozens of
 * such types, with other handles in each ABI. */
static int numbers_of(word type)
{
	char name[256] = ""; /* No library's MPI_MAX_OBJECT_NAME is larger. */
	int length;
	if (!mpi.Type_get_name || mpi.Type_get_name(type, name, &length) || strncmp(name, "MPI_", 4))
		return 0;
	if (is_listed(name + 4, REAL_TYPES " " COMPLEX_TYPES))
		return FLOATING;
	return is_listed(name + 4, SIGNED_TYPES " " UNSIGNED_TYPES) ? INTEGERS : 0;
}

/* translate_members translates the members of a group to ranks of another group, and sets *n to their number. It
 * returns an array that the caller must free, or NULL on failure. The result is the first *n ints of the array, and
 * the rest has held the input of the translation. */
static int *translate_members(word group, word other, int *n)
{
	if (mpi.Group_size(group, n))
		return NULL;
	int *translated = malloc(sizeof(int) * (2 * (size_t)*n + 1));
	if (!translated)
		return NULL;
	int *own = translated + *n;
	for (int i = 0; i < *n; i++)
		own[i] = i;
	if (!mpi.Group_translate_ranks(group, *n, own, other, translated))
		return translated;
	free(translated);
	return NULL;
}

/* copy_nothing is the copy function of the recorder's attributes, which a duplicate does not inherit. */
static int copy_nothing(word comm, int key, void *extra, void *value, void *copy, int *copied)
{
	(void)comm, (void)key, (void)extra, (void)value, (void)copy;
	*copied = 0;
	return 0;
}
