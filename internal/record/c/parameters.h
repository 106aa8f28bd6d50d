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

#define PARAMETERS(P)                                                                                   \
	P(comm)   /* or a window */                                                                     \
	P(file) P(freed) P(closed) /* the last two point to a communicator or a window, and to a file */\
	P(copy) P(made) P(opened)  /* results: with the members of comm, with others, and a file */     \
	P(count) P(type) P(rootcount) P(roottype) P(root)                                               \
	P(n) P(counts) P(shares)   /* further counts: one, one for each peer, one for each member */    \
	P(dest) P(tag) P(source) P(wanted) P(status) P(label) P(group)                                  \
	P(request) P(persistent) P(peeked) P(many) P(requests) P(flag) P(index) P(done) P(indices)

enum parameter {
	P_other,
#define P(name) P_##name,
	PARAMETERS(P)
#undef P
	PARAMETER_COUNT
};

enum { MOST_ARGUMENTS = 12 };

/* A shape is one of the four forms of a call. It is filled in at its first use. */
struct shape {
	function next;
	uint16_t op;
	uint8_t role, arity, large, polls;
	uint8_t narrow;                   /* next is the plain form, for the library lacks the large one */
	uint8_t at[PARAMETER_COUNT];      /* from 1; 0 if it has none */
	uint8_t names[MOST_ARGUMENTS + 1];
};

/* An invocation is a call that is under way. */
struct invocation {
	const struct shape *shape;
	word args[MOST_ARGUMENTS + 1]; /* from 1; the first is 0 */
	uint64_t caller;
	void *memory; /* to be freed when the call, or its request, is done */
};

#define HAS(name) (in->shape->at[P_##name] != 0)
#define ARG(name) (in->args[in->shape->at[P_##name]])
#define INT(name) ((int)ARG(name))
#define OUT(name) ((int *)ARG(name))

static void read_parameters(struct shape *shape, const char *text)
{
	static const char names[][12] = {
		"-",
#define P(name) #name,
		PARAMETERS(P)
#undef P
	};
	while (*text) {
		size_t length = strcspn(text, " ");
		shape->arity++;
		for (int i = 1; i < PARAMETER_COUNT; i++)
			if (strlen(names[i]) == length && !memcmp(names[i], text, length))
				shape->at[i] = shape->arity, shape->names[shape->arity] = i;
		text += length + (text[length] == ' ');
	}
	shape->polls = shape->role == TEST || shape->at[P_flag];
}

/* Every parameter of a wrapped call is an integer or a pointer, so each takes one register or stack slot. */
static inline __attribute__((always_inline)) int forward(const struct invocation *in)
{
	const word *a = in->args;
	if (in->shape->arity <= 6)
		return in->shape->next(a[1], a[2], a[3], a[4], a[5], a[6]);
	return in->shape->next(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
}
