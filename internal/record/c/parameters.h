/* What the columns of calls.h mean, and a call's arguments by those names. */

enum role {
	INIT, FINALIZE,
	MESSAGE, SYNCHRONOUS, BUFFERED, PROBE,
	START, AWAIT_ALL, AWAIT_ANY, TEST, PEEK, CANCEL, RELEASE,
	/* Collectives, by whom they are sure to wait for. A BRIDGE also waits for another group. */
	ALL, FROM_ROOT, TO_ROOT, SOME, BRIDGE, FILE_ALL,
	EXPOSE, END_EXPOSE, ACCESS, END_ACCESS,
	FREE, FREE_TYPE, FILE_OWN,
	OUTSIDE, /* waits for processes of another job */
	OTHER,   /* waits for nobody that can be named */
};

enum parameter {
	P__,
	P_comm,                                              /* or a window */
	P_file, P_freed, P_closed,                           /* the last two point to a communicator or a window, and to a file */
	P_copy, P_made, P_opened,                            /* results: with the members of comm, with others, and a file */
	P_count, P_type, P_rootcount, P_roottype, P_root,
	P_n, P_counts, P_shares,                             /* further counts: one, one for each peer, one for each member */
	P_dest, P_tag, P_source, P_wanted, P_status, P_label, P_group,
	P_request, P_persistent, P_peeked, P_many, P_requests, P_flag, P_index, P_done, P_indices,
	P_none, /* fills the list */
	PARAMETER_COUNT
};

enum { MOST_ARGUMENTS = 12 };

/* A shape is a line of calls.h. */
struct shape {
	char name[28];
	uint8_t op, role, arity;
	uint8_t at[PARAMETER_COUNT]; /* from 1; 0 if it has none */
	uint8_t names[MOST_ARGUMENTS + 1];
};

#define SHAPE(name, role, ...) SHAPE_OF(name, role, ##__VA_ARGS__, none, none, none, none, none, none, none, none, none, none, none, none)
#define SHAPE_OF(name, role, a, b, c, d, e, f, g, h, i, j, k, l, ...)                                                         \
	{#name, OP_##name, role,                                                                                              \
	 IS(a) + IS(b) + IS(c) + IS(d) + IS(e) + IS(f) + IS(g) + IS(h) + IS(i) + IS(j) + IS(k) + IS(l),                       \
	 {[P_##a] = 1, [P_##b] = 2, [P_##c] = 3, [P_##d] = 4, [P_##e] = 5, [P_##f] = 6, [P_##g] = 7, [P_##h] = 8, [P_##i] = 9, \
	  [P_##j] = 10, [P_##k] = 11, [P_##l] = 12},                                                                          \
	 {P__, P_##a, P_##b, P_##c, P_##d, P_##e, P_##f, P_##g, P_##h, P_##i, P_##j, P_##k, P_##l}},
#define IS(name) (P_##name != P_none)

/* An invocation is a call that is under way. */
struct invocation {
	const struct shape *shape;
	function next;
	int large; /* its counts have 64 bits */
	word args[MOST_ARGUMENTS + 1]; /* from 1; the first is 0 */
	uint64_t caller;
	void *memory; /* to be freed when the call, or its request, is done */
};

#define HAS(name) (in->shape->at[P_##name] != 0)
#define ARG(name) (in->args[in->shape->at[P_##name]])
#define INT(name) ((int)ARG(name))
#define OUT(name) ((int *)ARG(name))
#define POLLS (in->shape->role == TEST || HAS(flag))

/* Every parameter of a wrapped call is an integer or a pointer, so each takes one register or stack slot. */
static inline int forward(const struct invocation *in)
{
	const word *a = in->args;
	if (in->shape->arity <= 6)
		return in->next(a[1], a[2], a[3], a[4], a[5], a[6]);
	return in->next(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
}
