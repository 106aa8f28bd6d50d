/*
 * Fast paths for the calls that programs make by the million: an MPI_Send or an MPI_Recv like an earlier one, and an
 * MPI_Test or an MPI_Testany that repeats the last. They are inlined into the wrappers and take no lock, so they serve
 * only a rank in which one thread calls MPI. Their arguments count from 1, as those of an invocation do.
 */

/* These are constant expressions, so that the compiler spends no time on the fast paths in the other wrappers. */
#define IS_CALL(id, name) ((id) / FORM_COUNT == OP_##name)
#define IS_TRANSFER(id) (IS_CALL(id, Send) || IS_CALL(id, Recv))
#define IS_FREQUENT(id) \
	(!IS_STRICT && !((id) & FORM_LARGE) && (IS_TRANSFER(id) || IS_CALL(id, Test) || IS_CALL(id, Testany)))

/* The positions of the arguments of MPI_Send and MPI_Recv. */
enum { BUFFER_AT = 1, COUNT_AT, TYPE_AT, PEER_AT, TAG_AT, COMM_AT, STATUS_AT };

INLINE const struct route *route_for(int id, const word *args)
{
	return route_of(IS_CALL(id, Recv), args[PEER_AT], args[TAG_AT]);
}

INLINE int has_route(int id, const word *args)
{
	const struct route *route = route_for(id, args);
	return LIKELY(route->comm == args[COMM_AT]) && LIKELY(route->type == args[TYPE_AT]) &&
	       LIKELY(route->peer == (int)args[PEER_AT]) && LIKELY(route->tag == (int)args[TAG_AT]) &&
	       LIKELY(route->handles_freed == LOAD(handles_freed)) && LIKELY(route->tally);
}

/* follow_route does what record_message would, for an MPI_Send or an MPI_Recv that has a route. */
INLINE int follow_route(int id, const word *a, word caller, word caller_stack)
{
	int receives = IS_CALL(id, Recv);
	const struct route *route = route_for(id, a);
	struct thread *t = this_thread.slot;
	struct call *call = current_call(t);
	struct tally *tally = route->tally;
	volatile uint32_t sentinel;
	set_sentinel(&sentinel, id);
	*call = route->call;
	call->bytes *= (int)a[COUNT_AT];
	call->caller = caller;
	if (!LIKELY(!call->site))
		call->site = site_of(caller, caller_stack);
	if (!receives) {
		add_to_tally(tally, 1, route->tag);
		call->number = tally->count;
	}
	begin_call(t, call);
	int error = receives ? originals[id](a[1], a[2], a[3], a[4], a[5], a[6], a[7])
			     : originals[id](a[1], a[2], a[3], a[4], a[5], a[6]);
	if (error || call->bytes < 0) /* See has_failed_silently. */
		page->comms[call->comm].lossy = 1;
	else if (receives)
		add_to_tally(tally, 1, call->recv_tag);
	end_call(t);
	clear_sentinel(&sentinel);
	return error;
}

/* finish_test records a repeated test that has completed a request, or has failed. */
static RARE void finish_test(struct invocation *in, int error)
{
	in->signature = &signatures[in->id / FORM_COUNT];
	struct cached_test *cached = &cached_tests[HAS(request_count)];
	finish_wait(in, this_thread.slot, new_call(in, this_thread.slot), cached->awaited, cached->n, error);
}

/* repeat_test serves a test that is cached, and only counts it if it again finds nothing. The calls are
 * MPI_Test(request, flag, status) and MPI_Testany(count, requests, index, flag, status). */
INLINE int repeat_test(int id, const word *a, word caller)
{
	int any = IS_CALL(id, Testany);
	struct cached_test *cached = &cached_tests[any];
	word flag = a[any ? 4 : 2], status = a[any ? 5 : 3];
	if (status == mpi.status_ignore && cached->needs_status)
		status = (word)&cached->own_status;
	volatile uint32_t sentinel;
	set_sentinel(&sentinel, id);
	int error = any ? originals[id](a[1], a[2], a[3], flag, status) : originals[id](a[1], flag, status);
	if (!error && !*(int *)flag)
		page->head.polls++;
	else if (any)
		finish_test(&(struct invocation){.id = id, .args = {0, a[1], a[2], a[3], flag, status}, .caller = caller},
			    error);
	else
		finish_test(&(struct invocation){.id = id, .args = {0, a[1], flag, status}, .caller = caller}, error);
	clear_sentinel(&sentinel);
	return error;
}

/* has_fast_path reports whether take_fast_path can serve a call for which IS_FREQUENT holds. */
INLINE int has_fast_path(int id, const word *args)
{
	if (!LIKELY(LOAD(recording) && !LOAD(concurrent) && !this_thread.sentinel && !this_thread.in_lock &&
		    this_thread.slot))
		return 0;
	if (IS_TRANSFER(id))
		return has_route(id, args);
	return IS_CALL(id, Testany) ? repeats_test(&cached_tests[1], args[1], (char *)args[2])
				    : repeats_test(&cached_tests[0], 1, (char *)args[1]);
}

INLINE int take_fast_path(int id, const word *args, word caller, word caller_stack)
{
	return IS_TRANSFER(id) ? follow_route(id, args, caller, caller_stack) : repeat_test(id, args, caller);
}
