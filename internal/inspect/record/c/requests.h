/* The calls that start, complete, cancel and free requests. */

static void cancel_send(const struct call *call)
{
	if (call->comm && call->dest >= 0)
		add(&channel(call->comm, call->dest, call->tag)->sent, -1, call->tag);
}

/* act_on_requests starts, cancels or frees them. */
static int act_on_requests(struct invocation *in, struct thread *t, struct call *call)
{
	if (!lock())
		return forward(in);
	for (int i = 0; ARG(requests) && i < (HAS(many) ? INT(many) : 1); i++) {
		int slot = look_up(post_map, handle_at(ARG(requests), i))->slot;
		struct post *post = &page->posts[slot];
		if (!slot)
			continue;
		if (in->shape->role == START) {
			post->state = ACTIVE, post->call.order = ++page->head.steps;
			count_send(&post->call);
		} else if (in->shape->role == CANCEL) {
			post->state = post->state == IDLE ? IDLE : CANCELLED;
		} else {
			if (post->state == CANCELLED || (post->state == ACTIVE && post->call.source != NOBODY))
				page->comms[post->call.comm].lossy = 1; /* it may yet take a message, unseen */
			remove_post(slot);
		}
	}
	begin(t, call);
	unlock();
	int error = forward(in);
	if (!lock())
		return error;
	page->head.lossy |= error != 0;
	end(t);
	unlock();
	return error;
}

/* An awaited is one of the requests of a wait or a test. */
struct awaited {
	uint16_t slot;
	uint8_t live, cancelled;
	uint32_t generation; /* of the slot */
};

/* hold notes what a thread waits for, and reports whether statuses are needed to follow that. */
static int hold(struct invocation *in, struct thread *t, struct awaited *awaited, int n)
{
	int needs_status = 0;
	for (int i = 0; i < n; i++) {
		word request = HAS(peeked) ? handle(ARG(peeked)) : handle_at(ARG(requests), i);
		int slot = request == mpi.no_request ? 0 : look_up(post_map, request)->slot;
		struct post *post = &page->posts[slot];
		awaited[i] = (struct awaited){
			.slot = post->state >= ACTIVE ? slot : 0,
			.live = slot ? post->state >= ACTIVE : request != mpi.no_request,
			.cancelled = post->state == CANCELLED,
			.generation = requests[slot].generation,
		};
		if (awaited[i].slot) {
			requests[slot].held = LOAD(concurrent);
			post->waiter = t - page->threads + 1, post->waited_at = page->head.steps;
			needs_status |= awaited[i].cancelled || is_wild(&post->call);
		} else if (awaited[i].live) {
			t->strangers = 1;
		}
	}
	return needs_status;
}

/* completed counts the requests that a wait or a test has completed. The status of each is at its place in this count. */
static int completed(const struct invocation *in, int n)
{
	if (HAS(done))
		return *OUT(done);
	if (in->shape->role == PEEK || (HAS(flag) && !*OUT(flag)))
		return 0;
	return HAS(index) ? *OUT(index) >= 0 : n;
}

static int nth_completed(const struct invocation *in, int i) { return HAS(indices) ? OUT(indices)[i] : HAS(index) ? *OUT(index) : i; }

/* is_current reports whether the request still has its slot. Requests that are complete at once may share a handle,
 * and so a slot, which another thread may have freed and filled again. */
static inline int is_current(struct awaited a) { return a.slot && requests[a.slot].generation == a.generation; }

/* settle records what a wait or a test has done. It reports whether that is progress. */
static int settle(struct invocation *in, struct thread *t, struct call *call, struct awaited *awaited, int n, int error)
{
	int done = error ? 0 : completed(in, n), moved = error || !POLLS;
	char *reported = ARG(status) == mpi.no_status ? NULL : (char *)ARG(status);
	for (int i = 0; i < done; i++) {
		int cancelled = 0;
		struct awaited *a = &awaited[nth_completed(in, i)];
		if (a->cancelled)
			mpi.Test_cancelled(reported + i * mpi.status_size, &cancelled);
		a->cancelled = cancelled;
	}
	if (!lock())
		return 1;
	for (int i = 0; i < n && LOAD(concurrent); i++)
		if (is_current(awaited[i]))
			requests[awaited[i].slot].held = 0;
	for (int i = 0; i < done; i++) {
		struct awaited a = awaited[nth_completed(in, i)];
		struct post *post = &page->posts[a.slot];
		moved |= a.live;
		if (!is_current(a))
			continue;
		if (a.cancelled && post->state == CANCELLED) {
			cancel_send(&post->call);
			if (post->state = IDLE, !requests[a.slot].persistent)
				remove_post(a.slot);
		} else {
			complete(a.slot, reported ? reported + i * mpi.status_size : NULL);
		}
	}
	page->head.lossy |= error != 0;
	if (moved)
		end(t);
	else
		found_nothing(t, call);
	unlock();
	return moved;
}

enum { FEW = 32 };

/* A memo is the last MPI_Test or MPI_Testany, if that found nothing. Until the rank's next step, the same test again needs no record. */
static struct memo {
	uint64_t steps;
	int n, bytes, needs_status;
	uint32_t handles[2 * FEW];
	struct awaited awaited[FEW];
	status own;
} memos[2];

static void memorize(const struct invocation *in, const struct awaited *awaited, int n, int needs_status)
{
	struct memo *memo = &memos[HAS(many)];
	memo->steps = page->head.steps, memo->n = n, memo->needs_status = needs_status;
	memo->bytes = n * handle_size();
	memcpy(memo->handles, (void *)ARG(requests), memo->bytes);
	memcpy(memo->awaited, awaited, n * sizeof *awaited);
}

static inline int is_repeat(const struct memo *memo, int n, const char *handles)
{
	typedef uint64_t __attribute__((may_alias, aligned(4))) pair;
	if (memo->steps != page->head.steps || memo->n != n || !handles)
		return 0;
	const char *kept = (const char *)memo->handles;
	word differs = *(const uint32_t *)kept ^ *(const uint32_t *)handles;
	for (int at = memo->bytes - 8; at >= 0; at -= 8)
		differs |= *(const pair *)(kept + at) ^ *(const pair *)(handles + at);
	return !differs;
}

/* await_with takes room for n awaited requests and for their statuses. */
static int await_with(struct invocation *in, struct thread *t, struct call *call, int n, struct awaited *awaited, status *statuses)
{
	if (!lock())
		return forward(in);
	if (!POLLS)
		begin(t, call);
	int needs_status = hold(in, t, awaited, n);
	if (needs_status && HAS(status) && ARG(status) == mpi.no_status)
		ARG(status) = (word)statuses;
	unlock();

	int error = forward(in);

	int tests_one = in->shape->role == TEST && (HAS(index) || !HAS(many));
	if (!settle(in, t, call, awaited, n, error) && tests_one && n > 0 && n <= FEW && !LOAD(concurrent))
		memorize(in, awaited, n, needs_status);
	return error;
}

static int await(struct invocation *in, struct thread *t, struct call *call)
{
	int n = HAS(many) ? INT(many) : 1;
	if (n > 0 && HAS(requests) && !ARG(requests)) /* the library will refuse that */
		return forward(in);
	if (n <= FEW) {
		struct awaited awaited[FEW];
		status statuses[FEW];
		return await_with(in, t, call, n, awaited, statuses);
	}
	status *statuses = malloc((sizeof(status) + sizeof(struct awaited)) * n);
	if (!statuses) {
		if (lock()) {
			page->head.lossy = 1;
			unlock();
		}
		return forward(in);
	}
	int error = await_with(in, t, call, n, (struct awaited *)(statuses + n), statuses);
	free(statuses);
	return error;
}
