/* Shorter ways than invoke, for the calls that programs make by the million. */

/* A route is what a thread's earlier MPI_Send or MPI_Recv has worked out. It holds until a communicator or a type is freed. */
static __thread struct route {
	word comm, type;
	int peer, tag;
	uint32_t freed;
	function next;
	struct tally *tally;
	struct call call; /* its bytes are those of one element */
} routes[2][16] __attribute__((tls_model("initial-exec")));

static inline struct route *route_of(int receives, int peer, int tag) { return &routes[receives][(peer + 5u * tag) % 16]; }

static RARE int find_route(ARGUMENTS, int id, const word *rest, void *caller)
{
	int error = invoke(PASSED, id, rest, caller), receives = id / FORMS == OP_Recv;
	if (error || !me.slot || me.inside || page->head.stage != RUNNING || page->head.multiple)
		return error;
	struct call call = me.slot->calls[(me.slot->count - 1) % RECENT];
	int peer = receives ? call.source : call.dest;
	if (call.comm && peer >= 0 && (int)e >= 0 && call.bytes >= 0) {
		struct channel *way = channel(call.comm, peer, e);
		call.bytes = cached_type_size(handle(c));
		*route_of(receives, d, e) = (struct route){f, c, d, e, things_freed, nexts[id], receives ? &way->received : &way->sent, call};
	}
	return error;
}

/* follow_route is exchange, for an MPI_Send or an MPI_Recv like an earlier one. */
static inline __attribute__((always_inline)) int follow_route(ARGUMENTS, int id, const word *rest, void *caller)
{
	int receives = id / FORMS == OP_Recv;
	const struct route *route = route_of(receives, d, e);
	if (route->comm != f || route->type != c || route->peer != (int)d || route->tag != (int)e || route->freed != things_freed ||
	    !route->next || route->next != nexts[id] || me.inside)
		return find_route(PASSED, id, rest, caller);
	struct thread *t = me.slot;
	struct call *call = &t->calls[t->count % RECENT];
	*call = route->call;
	call->bytes = route->call.bytes * (int)b, call->caller = (word)caller;
	if (!receives)
		add(route->tally, 1, route->tag), call->number = route->tally->count;
	begin(t, call);
	me.inside = 1;
	int error = receives ? route->next(PASSED, *rest) : route->next(PASSED);
	me.inside = 0;
	if (error)
		page->comms[call->comm].lossy = 1;
	else if (receives)
		add(route->tally, 1, route->tag);
	end(t);
	return error;
}

static RARE int end_tests(ARGUMENTS, int id, void *caller, int error)
{
	struct invocation in = {.shape = &shapes[id / FORMS], .args = {0, PASSED}, .caller = (word)caller};
	struct memo *memo = &memos[id / FORMS == OP_Testany];
	settle(&in, me.slot, next_call(&in, me.slot), memo->awaited, memo->n, error);
	me.inside = 0;
	return error;
}

/* retest only counts an MPI_Test or an MPI_Testany that repeats the last, and again finds nothing. */
static inline __attribute__((always_inline)) int retest(ARGUMENTS, int id, const word *rest, void *caller)
{
	int any = id / FORMS == OP_Testany;
	struct memo *memo = &memos[any];
	word *status = any ? &e : &c;
	if (!is_repeat(memo, __atomic_load_n(&nexts[id], __ATOMIC_RELAXED), any ? a : 1, (char *)(any ? b : a)))
		return invoke(PASSED, id, rest, caller);
	if (*status == mpi.no_status && memo->needs_status)
		*status = (word)&memo->own;
	me.inside = 1;
	int error = any ? memo->next(a, b, c, d, e) : memo->next(a, b, c);
	if (error || *(int *)(any ? d : b))
		return end_tests(a, b, c, any ? d : 0, any ? e : 0, 0, id, caller, error);
	me.inside = 0, page->head.polls++;
	return 0;
}

#define WAY_OF(id) \
	((id) == OP_Send * FORMS || (id) == OP_Recv * FORMS ? follow_route : (id) == OP_Test * FORMS || (id) == OP_Testany * FORMS ? retest : invoke)
