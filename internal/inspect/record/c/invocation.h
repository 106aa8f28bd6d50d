/* A call that is under way: its arguments by their names in gen/roles.go, and how it is passed on to the library. */

/* A call has up to four forms: MPI_x, PMPI_x, MPI_x_c and PMPI_x_c. The id of a form is the call's op times
 * FORM_COUNT, plus the flags that apply. */
enum { FORM_PMPI = 1, FORM_LARGE = 2, FORM_COUNT = 4 };

static function originals[OP_COUNT * FORM_COUNT]; /* the library's own functions, by id */

/* An invocation is a call that is under way. */
struct invocation {
	int id;
	const struct signature *signature;
	word args[MAX_ARGUMENTS + 1]; /* from index 1; index 0 holds 0, which is what a missing parameter reads as */
	word caller;                  /* the address that the call returns to */
	word caller_stack;            /* the caller's stack pointer */
};

/* These read the invocation that a variable named "in" points to. */
#define HAS(name) (in->signature->position[P_##name] != 0)
#define ARG(name) (in->args[in->signature->position[P_##name]])
#define INT(name) ((int)ARG(name))
#define OUT(name) ((int *)ARG(name))
#define COUNT(name) (in->id & FORM_LARGE ? (int64_t)ARG(name) : INT(name))
#define IS_POLL (in->signature->role == ROLE_TEST || HAS(flag))

/* call_library calls the library's own function. Every parameter of a wrapped call is an integer or a pointer, so each can
 * be passed as a word, in one register or one stack slot. */
static int call_library(const struct invocation *in)
{
	const word *a = in->args;
	function original = originals[in->id];
	switch (in->signature->arity) {
	case 0: return original();
	case 1: return original(a[1]);
	case 2: return original(a[1], a[2]);
	case 3: return original(a[1], a[2], a[3]);
	case 4: return original(a[1], a[2], a[3], a[4]);
	case 5: return original(a[1], a[2], a[3], a[4], a[5]);
	case 6: return original(a[1], a[2], a[3], a[4], a[5], a[6]);
	case 7: return original(a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
	case 8: return original(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8]);
	case 9: return original(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9]);
	case 10: return original(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
	case 11: return original(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
	default: return original(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
	}
}

/* forward passes a call on. In the library for --strict, the checks stand between the recorder and MPI. */
#ifdef STRICT
enum { IS_STRICT = 1 };
static int forward(const struct invocation *in);
static void start_checks(void), finish_checks(void);
#else
enum { IS_STRICT = 0 };
static inline int forward(const struct invocation *in) { return call_library(in); }
static inline void start_checks(void) {}
static inline void finish_checks(void) {}
#endif
