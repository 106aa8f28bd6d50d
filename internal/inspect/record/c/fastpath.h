/*
 * Fast paths for the calls that programs make by the million: an MPI_Send or an MPI_Recv similar to an earlier one, and
 * an MPI_Test or an MPI_Testany that repeats the last. They are inlined into the wrappers and take no lock, so they
 * serve only a rank in which one thread calls MPI. Their arguments count from 1, as those of an invocation do.
 *
 * Every instruction here shows in the time of a short message. `go run ./test/bench recorder` counts them.
 */

/* These are constant expressions, so that the compiler spends no time on the fast paths in the other wrappers. */
#define IS_CALL(id, name) ((id) / FORM_COUNT == OP_##name)
#define IS_TRANSFER(id) (IS_CALL(id, Send) || IS_CALL(id, Recv))
#define IS_FREQUENT(id) \
	(!IS_STRICT && !((id) & FORM_LARGE) && (IS_TRANSFER(id) || IS_CALL(id, Test) || IS_CALL(id, Testany)))

/* The compiler would work out many addresses at the start and keep them, and so have to save and restore as many
 * registers. OPAQUE makes it use a pointer as it is, and NEXT_PART makes it forget what it has loaded. */
#define OPAQUE(pointer) ({ __typeof__(pointer) held = (pointer); __asm__ volatile("" : "+r"(held)); held; })
#define NEXT_PART() __asm__ volatile("" ::: "memory")

/* The positions of the arguments of MPI_Send and MPI_Recv. */
enum { BUFFER_AT = 1, COUNT_AT, TYPE_AT, PEER_AT, TAG_AT, COMM_AT, STATUS_AT };

/* find_route returns the route of a call, or NULL. mark is 0 or BEHIND_BINDINGS. */
INLINE const struct route *find_route(int id, const word *a, uint64_t mark)
{
	const struct route *route = OPAQUE(route_of(IS_CALL(id, Recv), a[PEER_AT], a[TAG_AT]));
	if (LIKELY(route->comm == a[COMM_AT]) && LIKELY(route->type == a[TYPE_AT]) &&
	    LIKELY(route->peer == (int)a[PEER_AT]) && LIKELY(route->tag == (int)a[TAG_AT]) &&
	    LIKELY(route->version == (LOAD(cache_version) | mark)) && LIKELY((int)a[COUNT_AT] >= 0))
		return route;
	return NULL;
}

INLINE void count_on_route(const struct route *route)
{
	struct tally *tally = route->tally;
	tally->count += route->one.count;
	tally->sum += route->one.sum;
	tally->squares += route->one.squares;
}

INLINE int leave_fast_path(volatile uint32_t *sentinel, int error)
{
	clear_sentinel(sentinel);
	this_thread.id = MAY_REPEAT;
	return error;
}

/* follow_route does what record_message would, for an MPI_Send or an MPI_Recv that has a route. */
INLINE int follow_route(int id, const word *a, const struct route *route, word caller, word site)
{
	int receives = IS_CALL(id, Recv);
	volatile uint32_t sentinel;
	set_sentinel(&sentinel, id);
	if (!receives)
		count_on_route(route);
	NEXT_PART();
	struct page *own = page;
	struct call *call = OPAQUE(current_call(own->threads));
	__builtin_memcpy(call, &route->call, offsetof(struct call, bytes));
	call->bytes = route->call.bytes * (uint32_t)a[COUNT_AT];
	call->number = receives ? 0 : UINT64_MAX; /* This says that no send has come after this one. */
	call->caller = caller;
	call->site = site;
	begin_call_in(own, own->threads, call, &sentinel);
	int error = receives ? originals[id](a[1], a[2], a[3], a[4], a[5], a[6], a[7])
			     : originals[id](a[1], a[2], a[3], a[4], a[5], a[6]);
	if (!LIKELY(!error))
		page->comms[route->call.comm].lossy = 1;
	else if (receives)
		count_on_route(route);
	end_call(page->threads);
	return leave_fast_path(&sentinel, error);
}

/* These arguments of a test are needed once it has returned. */
struct test_results {
	word index, flag, status;
};

/* finish_test records a repeated test that has completed a request, or has failed, and returns its error. */
static RARE int finish_test(int id, const volatile struct test_results *results, word caller, int error)
{
	struct invocation invocation = {.id = id, .signature = &signatures[id / FORM_COUNT], .caller = caller};
	struct invocation *in = &invocation;
	ARG(flag) = results->flag;
	ARG(status) = results->status;
	if (HAS(index))
		ARG(index) = results->index;
	struct cached_test *cached = &cached_tests[HAS(request_count)];
	finish_wait(in, this_thread.slot, new_call(in, this_thread.slot), cached->awaited, cached->n, error);
	return error;
}

/* repeat_test serves a test that is cached, and only counts it if it again finds nothing. The calls are
 * MPI_Test(request, flag, status) and MPI_Testany(count, requests, index, flag, status). */
INLINE int repeat_test(int id, const word *a)
{
	int any = IS_CALL(id, Testany);
	struct cached_test *cached = &cached_tests[any];
	word flag = a[any ? 4 : 2], status = a[any ? 5 : 3];
	if (!LIKELY(status != cached->replaced))
		status = (word)OPAQUE(&cached->own_status);
	volatile struct test_results results;
	results.flag = flag;
	results.status = status;
	if (any)
		results.index = a[3];
	volatile uint32_t sentinel;
	set_sentinel(&sentinel, id);
	int error = any ? originals[id](a[1], a[2], a[3], flag, status) : originals[id](a[1], flag, status);
	if (LIKELY(!error) && LIKELY(!*(int *)results.flag))
		page->head.polls++;
	else
		error = finish_test(id, &results, (word)__builtin_return_address(0), error);
	return leave_fast_path(&sentinel, error);
}

/* take_fast_path serves a call for which IS_FREQUENT holds, and reports whether it could. */
INLINE int take_fast_path(int id, const word *a, int *error)
{
	if (!LIKELY(this_thread.id == MAY_REPEAT))
		return 0;
	if (IS_TRANSFER(id)) {
		const struct route *route = find_route(id, a, 0);
		if (!route)
			return 0;
		*error = follow_route(id, a, route, (word)__builtin_return_address(0), 0);
		return 1;
	}
	if (IS_CALL(id, Testany) ? !repeats_test(&cached_tests[1], a[1], (void *)a[2])
				 : !repeats_test(&cached_tests[0], 1, (void *)a[1]))
		return 0;
	*error = repeat_test(id, a);
	return 1;
}

/* transfer serves an MPI_Send or an MPI_Recv that take_fast_path has not. A call through bindings may have a route all
 * the same. It is looked for only here, so that other calls need not make room for finding a site. */
static RARE int transfer(struct invocation *in)
{
	const struct route *route = this_thread.id == MAY_REPEAT ? find_route(in->id, in->args, BEHIND_BINDINGS) : NULL;
	if (!route)
		return invoke(in);
	return follow_route(in->id, in->args, route, in->caller, site_of(in->caller, in->caller_stack));
}
