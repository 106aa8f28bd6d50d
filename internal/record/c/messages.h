/* Sends, receives and probes, and the requests of all nonblocking calls. */

/* A status has room for that of any ABI. */
typedef struct {
	int64_t room[4];
} status;

static inline void count_send(struct call *call)
{
	if (call->comm && call->dest >= 0) {
		struct tally *sent = &channel(call->comm, call->dest, call->tag)->sent;
		add(sent, 1, call->tag);
		call->number = sent->count;
	}
}

static inline int is_wild(const struct call *call) { return call->source == ANY || (call->source >= 0 && call->wanted == ANY); }

/* count_receive needs the status of a receive with a wildcard. */
static inline void count_receive(struct call *call, const void *status)
{
	if (!call->comm || call->source == NOBODY)
		return;
	int source = call->source, tag = call->wanted;
	if (is_wild(call) && status)
		source = place_of(call->comm, ((const int *)status)[mpi.source_at]), tag = ((const int *)status)[mpi.source_at + 1];
	if (source < 0 || tag < 0)
		page->comms[call->comm].lossy = 1;
	else
		add(&channel(call->comm, source, tag)->received, 1, tag);
}

static inline void begin(struct thread *t, struct call *call)
{
	call->order = ++page->head.steps, t->strangers = 0;
	publish();
	t->inside = 1;
}

static inline void end(struct thread *t)
{
	t->inside = t->strangers = 0;
	t->count++;
	page->head.steps++;
}

/* found_nothing notes a poll, which is no progress. */
static void found_nothing(struct thread *t, const struct call *call)
{
	if (t->polled_at != page->head.steps)
		t->polled_at = page->head.steps, t->polls = t->probed = 0;
	t->poll = *call;
	t->polls++, page->head.polls++;
}

static void note_probe(struct thread *t, const struct call *call)
{
	found_nothing(t, call);
	for (uint32_t i = 0; i < t->probed; i++)
		if (t->probes[i].comm == call->comm && t->probes[i].source == call->source && t->probes[i].wanted == call->wanted)
			return;
	if (t->probed < PROBES)
		t->probes[t->probed++] = *call;
	else
		t->probes[PROBES - 1].source = t->probes[PROBES - 1].wanted = ANY;
}

static void complete(int slot, const void *status)
{
	struct post *post = &page->posts[slot];
	if (post->state < ACTIVE)
		return;
	if (post->state == CANCELLED && !status)
		page->comms[post->call.comm].lossy = 1;
	else
		count_receive(&post->call, post->call.dest == NOBODY ? status : NULL); /* libraries differ on MPI_Isendrecv's */
	if (post->state = IDLE, !requests[slot].persistent)
		remove_post(slot);
}

/* keep_request takes up the request that a call has returned. */
static void keep_request(struct invocation *in, const struct call *call)
{
	word request = handle_at(HAS(request) ? ARG(request) : ARG(persistent), 0);
	int earlier = look_up(post_map, request)->slot;
	if (earlier && !requests[earlier].held) { /* requests that are complete at once may share a handle */
		requests[earlier].persistent = 0;
		if (page->posts[earlier].state == IDLE)
			remove_post(earlier);
		else
			complete(earlier, NULL);
	}
	int slot = add_post(call, HAS(request) ? ACTIVE : IDLE);
	if (slot) {
		requests[slot].handle = request, requests[slot].persistent = HAS(persistent), requests[slot].memory = in->memory;
		*look_up(post_map, request) = (struct entry){request, slot};
	}
	in->memory = NULL;
}

static inline __attribute__((always_inline)) int exchange(struct invocation *in, struct thread *t, struct call *call)
{
	status own;
	if (HAS(count)) {
		int64_t size = cached_type_size(handle(ARG(type)));
		call->bytes = size < 0 ? -1 : size * (in->shape->large ? (int64_t)ARG(count) : INT(count));
	}
	lock();
	call->comm = find_comm(comm_key(handle(ARG(comm)), 0));
	if (HAS(dest))
		call->dest = place_of(call->comm, INT(dest)), call->tag = INT(tag);
	if (HAS(source)) {
		call->source = INT(source) == mpi.any_source ? ANY : place_of(call->comm, INT(source));
		call->wanted = INT(wanted) == mpi.any_tag ? ANY : INT(wanted);
		if (HAS(status) && ARG(status) == mpi.no_status && is_wild(call))
			ARG(status) = (word)&own;
	}
	if (!HAS(persistent))
		count_send(call);
	if (!in->shape->polls)
		begin(t, call);
	unlock();

	int error = forward(in);

	lock();
	if (error) {
		page->comms[call->comm].lossy = 1;
	} else if (in->shape->polls && (!*OUT(flag) || in->shape->role == PROBE)) {
		note_probe(t, call);
		unlock();
		return 0;
	} else if (HAS(request) || HAS(persistent)) {
		keep_request(in, call);
	} else if (in->shape->role != PROBE) {
		count_receive(call, (void *)ARG(status));
	}
	end(t);
	unlock();
	return error;
}

static void cancel_send(const struct call *call)
{
	if (call->comm && call->dest >= 0)
		add(&channel(call->comm, call->dest, call->tag)->sent, -1, call->tag);
}

/* act_on_requests starts, cancels or frees them. */
static int act_on_requests(struct invocation *in, struct thread *t, struct call *call)
{
	lock();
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
			requests[slot].memory = NULL;
			remove_post(slot);
		}
	}
	begin(t, call);
	unlock();
	int error = forward(in);
	lock();
	end(t);
	unlock();
	return error;
}

/* An awaited is one of the requests of a wait or a test. */
struct awaited {
	uint16_t slot;
	uint8_t live, cancelled;
};

/* hold notes what a thread waits for, and reports whether statuses are needed to follow that. */
static int hold(struct invocation *in, struct thread *t, struct awaited *awaited, int n)
{
	int needs_status = 0;
	for (int i = 0; i < n; i++) {
		word request = HAS(peeked) ? handle(ARG(peeked)) : handle_at(ARG(requests), i);
		int slot = request == mpi.no_request ? 0 : look_up(post_map, request)->slot;
		struct post *post = &page->posts[slot];
		awaited[i] = (struct awaited){post->state >= ACTIVE ? slot : 0, slot ? post->state >= ACTIVE : request != mpi.no_request, post->state == CANCELLED};
		if (awaited[i].slot) {
			requests[slot].held = 1;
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

static int await(struct invocation *in, struct thread *t, struct call *call)
{
	enum { FEW = 32 };
	int n = HAS(many) ? INT(many) : 1;
	struct awaited few[FEW], *awaited = few;
	status few_statuses[FEW], *statuses = few_statuses;
	if (n > FEW && (in->memory = statuses = malloc((sizeof *statuses + sizeof *awaited) * n)))
		awaited = (struct awaited *)(statuses + n);
	if (!statuses || (n > 0 && HAS(requests) && !ARG(requests)))
		return page->head.lossy = 1, forward(in);
	lock();
	if (!in->shape->polls)
		begin(t, call);
	if (hold(in, t, awaited, n) && HAS(status) && ARG(status) == mpi.no_status)
		ARG(status) = (word)statuses;
	unlock();

	int error = forward(in), done = error ? 0 : completed(in, n), moved = error || !in->shape->polls;

	char *reported = ARG(status) == mpi.no_status ? NULL : (char *)ARG(status);
	for (int i = 0; i < done; i++) {
		int cancelled = 0;
		struct awaited *a = &awaited[nth_completed(in, i)];
		if (a->cancelled)
			mpi.test_cancelled(reported + i * mpi.status_size, &cancelled);
		a->cancelled = cancelled;
	}
	lock();
	for (int i = 0; i < n; i++)
		requests[awaited[i].slot].held = 0;
	for (int i = 0; i < done; i++) {
		struct awaited a = awaited[nth_completed(in, i)];
		struct post *post = &page->posts[a.slot];
		moved |= a.live;
		if (a.cancelled && post->state == CANCELLED) {
			cancel_send(&post->call);
			if (post->state = IDLE, !requests[a.slot].persistent)
				remove_post(a.slot);
		} else if (a.slot) {
			complete(a.slot, reported ? reported + i * mpi.status_size : NULL);
		}
	}
	page->head.lossy |= error != 0;
	if (moved)
		end(t);
	else
		found_nothing(t, call);
	unlock();
	return error;
}
