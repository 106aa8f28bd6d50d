/* Shorter ways than invoke, for the calls that programs make by the million. They serve only a rank with one MPI thread. */

/* These are constant expressions, so that the compiler spends no time on the shortcuts in the other wrappers. */
#define IS_TRANSFER(id) ((id) / FORMS == OP_Send || (id) / FORMS == OP_Recv)
#define IS_FREQUENT(id) (!((id) & LARGE) && (IS_TRANSFER(id) || (id) / FORMS == OP_Test || (id) / FORMS == OP_Testany))

/* The positions of the arguments of MPI_Send and MPI_Recv. */
enum { BUFFER_AT = 1, COUNT_AT, TYPE_AT, PEER_AT, TAG_AT, COMM_AT, STATUS_AT };

INLINE const struct route *route_for(int id, const word *args) { return route_of(id / FORMS == OP_Recv, args[PEER_AT], args[TAG_AT]); }

INLINE int has_route(int id, const word *args)
{
	const struct route *route = route_for(id, args);
	return LIKELY(route->comm == args[COMM_AT]) && LIKELY(route->type == args[TYPE_AT]) &&
	       LIKELY(route->peer == (int)args[PEER_AT]) && LIKELY(route->tag == (int)args[TAG_AT]) &&
	       LIKELY(route->things_freed == LOAD(things_freed)) && LIKELY(route->tally);
}

/* follow_route is exchange, for an MPI_Send or an MPI_Recv like an earlier one. */
INLINE int follow_route(int id, const word *a, word caller)
{
	int receives = id / FORMS == OP_Recv;
	const struct route *route = route_for(id, a);
	struct thread *t = me.slot;
	struct call *call = current_call(t);
	struct tally *tally = route->tally;
	volatile uint32_t guard;
	enter_call(&guard, id);
	*call = route->call;
	call->bytes *= (int)a[COUNT_AT];
	call->caller = caller;
	if (!receives) {
		add(tally, 1, route->tag);
		call->number = tally->count;
	}
	begin(t, call);
	int error = receives ? nexts[id](a[1], a[2], a[3], a[4], a[5], a[6], a[7]) : nexts[id](a[1], a[2], a[3], a[4], a[5], a[6]);
	if (error)
		page->comms[call->comm].lossy = 1;
	else if (receives)
		add(tally, 1, call->wanted);
	end(t);
	leave_call(&guard);
	return error;
}

static RARE void end_tests(struct invocation *in, int error)
{
	in->shape = &shapes[in->id / FORMS];
	struct memo *memo = &memos[HAS(many)];
	settle(in, me.slot, next_call(in, me.slot), memo->awaited, memo->n, error);
}

/* retest only counts an MPI_Test or an MPI_Testany that repeats the last, and again finds nothing. */
INLINE int retest(int id, const word *a, word caller)
{
	int any = id / FORMS == OP_Testany;
	struct memo *memo = &memos[any];
	word flag = a[any ? 4 : 2], status = a[any ? 5 : 3];
	if (status == mpi.no_status && memo->needs_status)
		status = (word)&memo->own;
	volatile uint32_t guard;
	enter_call(&guard, id);
	int error = any ? nexts[id](a[1], a[2], a[3], flag, status) : nexts[id](a[1], flag, status);
	if (!error && !*(int *)flag)
		page->head.polls++;
	else if (any)
		end_tests(&(struct invocation){.id = id, .args = {0, a[1], a[2], a[3], flag, status}, .caller = caller}, error);
	else
		end_tests(&(struct invocation){.id = id, .args = {0, a[1], flag, status}, .caller = caller}, error);
	leave_call(&guard);
	return error;
}

INLINE int has_shortcut(int id, const word *args)
{
	if (!LIKELY(LOAD(recording) && !LOAD(concurrent) && !me.guard && !me.locking && me.slot))
		return 0;
	if (IS_TRANSFER(id))
		return has_route(id, args);
	return id / FORMS == OP_Testany ? is_repeat(&memos[1], args[1], (char *)args[2]) : is_repeat(&memos[0], 1, (char *)args[1]);
}

INLINE int take_shortcut(int id, const word *args, word caller)
{
	return IS_TRANSFER(id) ? follow_route(id, args, caller) : retest(id, args, caller);
}
