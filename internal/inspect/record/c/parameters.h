/* What the columns of calls.h mean, and a call's arguments by those names. */

enum role {
	INIT, FINALIZE, SESSION,
	CALLBACK, /* may give the library a function of the program's */
	MESSAGE, SYNCHRONOUS, BUFFERED, PROBE,
	START, AWAIT_ALL, AWAIT_ANY, TEST, PEEK, CANCEL, RELEASE,
	/* Collectives, by whom they are sure to wait for. A BRIDGE also waits for another group. */
	ALL, FROM_ROOT, TO_ROOT, SOME, BRIDGE, FILE_ALL,
	EXPOSE, END_EXPOSE, ACCESS, END_ACCESS,
	FREE, FREE_TYPE, FILE_OWN,
	OUTSIDE, /* waits for processes of another job */
	OTHER,   /* waits for nobody that can be named */
};

static inline int is_collective(enum role role) { return role >= ALL && role <= FILE_ALL; }

enum parameter {
	P__,
	P_comm,                    /* or a window */
	P_file, P_freed, P_closed, /* the last two point to a communicator or a window, and to a file */
	P_copy, P_made, P_opened,  /* results: with the members of comm, with others, and a file */
	P_count, P_type, P_rootcount, P_roottype, P_root,
	P_n, P_counts, P_shares,   /* further counts: one, one for each peer, one for each member */
	P_dest, P_tag, P_source, P_wanted, P_status, P_label, P_group, P_handler,
	P_request, P_persistent, P_peeked, P_many, P_requests, P_flag, P_index, P_done, P_indices,
	P_none, /* fills the list */
	PARAMETER_COUNT
};

enum { MOST_ARGUMENTS = 12, LONGEST_NAME = 31 };

/* ARITY takes a line's role and parameters, and counts the parameters. */
#define ARITY(...) THIRTEENTH(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, none)
#define THIRTEENTH(role, a, b, c, d, e, f, g, h, i, j, k, l, arity, ...) arity

#define WIDE CALL
enum op {
#define CALL(name, ...) OP_##name,
#include "calls.h"
#undef CALL
	OPS
};

#define CALL(name, ...) _Static_assert(sizeof #name <= LONGEST_NAME + 1, "the name " #name " is too long");
#include "calls.h"
#undef CALL

/* A shape is a line of calls.h. */
struct shape {
	char name[LONGEST_NAME + 1];
	uint16_t op;
	uint8_t role, arity;
	uint8_t at[PARAMETER_COUNT]; /* the position of each parameter, from 1; 0 if the call has none */
};

#define SHAPE(name, arity, role, a, b, c, d, e, f, g, h, i, j, k, l, ...)                    \
	{#name, OP_##name, role, arity,                                                      \
	 {[P_##a] = 1, [P_##b] = 2, [P_##c] = 3, [P_##d] = 4, [P_##e] = 5, [P_##f] = 6,      \
	  [P_##g] = 7, [P_##h] = 8, [P_##i] = 9, [P_##j] = 10, [P_##k] = 11, [P_##l] = 12}},

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverride-init" /* a line may repeat a name whose position is of no interest */
static const struct shape shapes[] = {
#define CALL(name, ...) \
	SHAPE(name, ARITY(__VA_ARGS__), __VA_ARGS__, none, none, none, none, none, none, none, none, none, none, none, none, none)
#include "calls.h"
#undef CALL
};
#pragma GCC diagnostic pop
#undef WIDE

/* A call has up to four forms: MPI_x, PMPI_x, MPI_x_c and PMPI_x_c. The id of one is its op times FORMS, plus these. */
enum { PROFILED = 1, LARGE = 2, FORMS = 4 };

static function nexts[OPS * FORMS]; /* the library's functions, by id */

/* An invocation is a call that is under way. */
struct invocation {
	int id;
	const struct shape *shape;
	word args[MOST_ARGUMENTS + 1]; /* from 1; the first is 0 */
	word caller;                   /* the address that it returns to */
	word caller_stack;             /* the stack pointer there */
};

#define HAS(name) (in->shape->at[P_##name] != 0)
#define ARG(name) (in->args[in->shape->at[P_##name]])
#define INT(name) ((int)ARG(name))
#define OUT(name) ((int *)ARG(name))
#define COUNT(name) (in->id & LARGE ? (int64_t)ARG(name) : INT(name))
#define POLLS (in->shape->role == TEST || HAS(flag))

/* Every parameter of a wrapped call is an integer or a pointer, so each takes one register or one stack slot. */
static int forward(const struct invocation *in)
{
	const word *a = in->args;
	function next = nexts[in->id];
	switch (in->shape->arity) {
	case 0: return next();
	case 1: return next(a[1]);
	case 2: return next(a[1], a[2]);
	case 3: return next(a[1], a[2], a[3]);
	case 4: return next(a[1], a[2], a[3], a[4]);
	case 5: return next(a[1], a[2], a[3], a[4], a[5]);
	case 6: return next(a[1], a[2], a[3], a[4], a[5], a[6]);
	case 7: return next(a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
	case 8: return next(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8]);
	case 9: return next(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9]);
	case 10: return next(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
	case 11: return next(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
	default: return next(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
	}
}
