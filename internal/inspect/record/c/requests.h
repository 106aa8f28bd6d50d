/* Records the calls that start, cancel, free, test and wait for requests. */

/* uncount_send takes back the count of a send that has been cancelled. */
static void uncount_send(const struct call *call)
{
	if (call->comm && call->dest >= 0)
		add_to_tally(&channel_for(call->comm, call->dest, call->send_tag)->sent, -1, call->send_tag);
}

/* record_request_change serves a call that starts, cancels or frees requests. */
static int record_request_change(struct invocation *in, struct thread *t, struct call *call)
{
	if (!lock())
		return forward(in);
	for (int i = 0; ARG(requests) && i < (HAS(request_count) ? INT(request_count) : 1); i++) {
		int slot = look_up(request_map, handle_at(ARG(requests), i))->slot;
		struct request *request = &page->requests[slot];
		if (!slot)
			continue;
		if (in->signature->role == ROLE_START) {
			request->state = REQUEST_ACTIVE;
			request->call.order = ++page->head.steps;
			request->call.number = 1;
			count_send(&request->call);
		} else if (in->signature->role == ROLE_CANCEL) {
			request->state = request->state == REQUEST_IDLE ? REQUEST_IDLE : REQUEST_CANCELLED;
		} else {
			/* The outcome of a freed request is never seen. That spoils the counts if it is a receive, which may yet
			 * take a message, or if it is being cancelled. */
			if (request->state == REQUEST_CANCELLED ||
			    (request->state == REQUEST_ACTIVE && request->call.source != NOBODY))
				page->comms[request->call.comm].lossy = 1;
			remove_request(slot);
		}
	}
	begin_call(t, call);
	unlock();

	int error = forward(in);

	if (!lock())
		return error;
	page->head.lossy |= error != 0;
	end_call(t);
	unlock();
	return error;
}

/* This is what is noted of each request before a wait or a test, which may overwrite the handle. */
struct awaited {
	uint16_t slot;       /* 0 unless the request is active and has a slot */
	uint8_t live;        /* it may be active, so its completion is progress */
	uint8_t cancelled;   /* before the call, MPI_Cancel was called on it; afterwards, that has succeeded */
	uint32_t generation; /* of the slot */
};

/* note_awaited marks the n requests that a thread waits for, and fills in awaited. It reports whether their statuses
 * are needed to keep the counts right, as they are after a wildcard or MPI_Cancel. It needs the lock. */
static int note_awaited(struct invocation *in, struct thread *t, struct awaited *awaited, int n)
{
	int needs_status = 0;
	for (int i = 0; i < n; i++) {
		word given = HAS(request_value) ? handle(ARG(request_value)) : handle_at(ARG(requests), i);
		int slot = given == mpi.request_null ? 0 : look_up(request_map, given)->slot;
		struct request *request = &page->requests[slot];
		awaited[i] = (struct awaited){
			.slot = request->state >= REQUEST_ACTIVE ? slot : 0,
			.live = slot ? request->state >= REQUEST_ACTIVE : given != mpi.request_null,
			.cancelled = request->state == REQUEST_CANCELLED,
			.generation = request_info[slot].generation,
		};
		if (awaited[i].slot) {
			request_info[slot].held = LOAD(concurrent);
			request->waiter = t - page->threads + 1;
			request->waited_at = page->head.steps;
			needs_status |= awaited[i].cancelled || has_wildcard(&request->call);
		} else if (awaited[i].live) {
			t->untracked = 1;
		}
	}
	return needs_status;
}

/* count_completed returns how many of its n requests a wait or a test has completed. A negative result means none. */
static int count_completed(const struct invocation *in, int n)
{
	if (HAS(outcount))
		return *OUT(outcount);
	if (in->signature->role == ROLE_PEEK || (HAS(flag) && !*OUT(flag)))
		return 0;
	return HAS(index) ? *OUT(index) >= 0 : n;
}

/* nth_completed returns the index of the ith request that has completed. Its status is the ith status. */
static int nth_completed(const struct invocation *in, int i)
{
	return HAS(indices) ? OUT(indices)[i] : HAS(index) ? *OUT(index) : i;
}

/* still_has_slot reports whether the slot is still the request's. Requests that complete at once may share a handle,
 * and so a slot, which another thread may have freed and filled again. */
static inline int still_has_slot(struct awaited a) { return a.slot && request_info[a.slot].generation == a.generation; }

/* finish_wait records what a wait or a test has done, and reports whether that is progress. */
static int finish_wait(struct invocation *in, struct thread *t, struct call *call, struct awaited *awaited, int n,
		       int error)
{
	int done = error ? 0 : count_completed(in, n);
	int progressed = error || !IS_POLL;
	char *statuses = ARG(status) == mpi.status_ignore ? NULL : (char *)ARG(status);
	/* This loop calls the library, so it comes before the lock is taken. */
	for (int i = 0; i < done; i++) {
		int cancelled = 0;
		struct awaited *a = &awaited[nth_completed(in, i)];
		if (a->cancelled)
			mpi.Test_cancelled(statuses + i * mpi.status_size, &cancelled);
		a->cancelled = cancelled;
	}
	if (!lock())
		return 1;
	for (int i = 0; i < n && LOAD(concurrent); i++)
		if (still_has_slot(awaited[i]))
			request_info[awaited[i].slot].held = 0;
	for (int i = 0; i < done; i++) {
		struct awaited a = awaited[nth_completed(in, i)];
		struct request *request = &page->requests[a.slot];
		progressed |= a.live;
		if (!still_has_slot(a))
			continue;
		if (a.cancelled && request->state == REQUEST_CANCELLED) {
			uncount_send(&request->call);
			request->state = REQUEST_IDLE;
			if (!request_info[a.slot].persistent)
				remove_request(a.slot);
		} else {
			complete_request(a.slot, statuses ? statuses + i * mpi.status_size : NULL);
		}
	}
	page->head.lossy |= error != 0;
	if (progressed)
		end_call(t);
	else
		note_empty_poll(t, call);
	unlock();
	return progressed;
}

enum { FEW_REQUESTS = 32 }; /* a call with no more than these needs no memory from malloc */

/* This caches the last test that has found nothing. Until the rank makes progress, the same test again would write the
 * same record, so fastpath.h only counts it. */
static struct cached_test {
	uint64_t steps;   /* the header's steps for which the cache holds */
	uint64_t version; /* see cache_version */
	int n;            /* the number of requests */
	int words;        /* how many elements of handles they fill */
	word replaced;    /* a status argument that own_status is to replace, or a value that none has */
	uint32_t handles[2 * FEW_REQUESTS];
	struct awaited awaited[FEW_REQUESTS];
	status own_status;
} cached_tests[2]; /* for MPI_Test, and for MPI_Testany */

static void cache_test(const struct invocation *in, const struct awaited *awaited, int n, int needs_status)
{
	struct cached_test *cached = &cached_tests[HAS(request_count)];
	cached->steps = page->head.steps;
	cached->version = version_to_cache();
	cached->n = n;
	cached->replaced = needs_status ? mpi.status_ignore : UINTPTR_MAX;
	cached->words = n * handle_size() / sizeof *cached->handles;
	memcpy(cached->handles, (void *)ARG(requests), n * handle_size());
	memcpy(cached->awaited, awaited, n * sizeof *awaited);
}

/* repeats_test reports whether a test of n requests is the cached one. A call of memcmp would take too long. */
INLINE int repeats_test(const struct cached_test *cached, int n, const void *handles)
{
	typedef uint64_t __attribute__((may_alias, aligned(4))) pair;
	if (!LIKELY(cached->steps == page->head.steps) || !LIKELY(cached->version == LOAD(cache_version)) ||
	    !LIKELY(cached->n == n) || !LIKELY(handles))
		return 0;
	if (LIKELY(cached->words == 2))
		return *(const pair *)cached->handles == *(const pair *)handles;
	const uint32_t *given = handles;
	for (int at = cached->words - 2; at >= 0; at -= 2)
		if (*(const pair *)(cached->handles + at) != *(const pair *)(given + at))
			return 0;
	return *cached->handles == *given;
}

/* record_wait_with does the work of record_wait. awaited and statuses must each have room for n elements. */
static int record_wait_with(struct invocation *in, struct thread *t, struct call *call, int n, struct awaited *awaited,
			    status *statuses)
{
	if (!lock())
		return forward(in);
	if (!IS_POLL)
		begin_call(t, call);
	int needs_status = note_awaited(in, t, awaited, n);
	if (needs_status && HAS(status) && ARG(status) == mpi.status_ignore)
		ARG(status) = (word)statuses;
	unlock();

	int error = forward(in);

	int completes_one = in->signature->role == ROLE_TEST && (HAS(index) || !HAS(request_count));
	if (finish_wait(in, t, call, awaited, n, error))
		return error;
	if (completes_one && n > 0 && n <= FEW_REQUESTS && !LOAD(concurrent))
		cache_test(in, awaited, n, needs_status);
	return error;
}

/* record_wait serves a call that waits for requests or tests them. */
static int record_wait(struct invocation *in, struct thread *t, struct call *call)
{
	int n = HAS(request_count) ? INT(request_count) : 1;
	/* A null pointer is passed on unread, so that the library reports the error. */
	if (n > 0 && HAS(requests) && !ARG(requests))
		return forward(in);
	if (n <= FEW_REQUESTS) {
		struct awaited awaited[FEW_REQUESTS];
		status statuses[FEW_REQUESTS];
		return record_wait_with(in, t, call, n, awaited, statuses);
	}
	status *statuses = malloc((sizeof(status) + sizeof(struct awaited)) * n);
	if (!statuses) {
		if (lock()) {
			page->head.lossy = 1;
			unlock();
		}
		return forward(in);
	}
	int error = record_wait_with(in, t, call, n, (struct awaited *)(statuses + n), statuses);
	free(statuses);
	return error;
}
