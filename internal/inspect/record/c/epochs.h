/* A window's epochs between named groups, kept as messages: MPI_Win_post sends
 * to each origin's MPI_Win_start, and MPI_Win_complete to each target's MPI_Win_wait. */

enum { POSTED, COMPLETED };

/* members returns the window's ranks of a group, in memory from malloc, or NULL. */
static int *members(word window, word group, int *n)
{
	word whole = 0;
	if (mpi.Win_get_group(window, &whole))
		return NULL;
	int *ranks = translate_members(group, whole, n);
	mpi.Group_free(&whole);
	return ranks;
}

static void tell(int window, int peer, int tag) { count_send(&(struct call){.comm = window, .dest = peer, .tag = tag}); }

static int in_epoch(int slot, const struct call *call, int tag)
{
	const struct post *post = &page->posts[slot];
	return post->state == ACTIVE && post->call.comm == call->comm && post->call.wanted == tag;
}

static int synchronize(struct invocation *in, struct thread *t, struct call *call)
{
	enum role role = in->shape->role;
	int n = 0, awaits = role == EXPOSE || role == END_EXPOSE ? COMPLETED : POSTED;
	if (!lock())
		return forward(in);
	call->comm = find_comm(subject(in));
	unlock();
	if (!call->comm)
		return take_part(in, t, call);
	int *ranks = HAS(group) ? members(ARG(comm), ARG(group), &n) : NULL;
	if (!lock()) {
		free(ranks);
		return forward(in);
	}
	page->comms[call->comm].lossy |= HAS(group) && !ranks;
	if (!POLLS)
		begin(t, call);
	for (int i = 0; ranks && i < n; i++) {
		struct call receive = *call;
		receive.source = place_of(call->comm, ranks[i]), receive.wanted = awaits;
		add_post(&receive, ACTIVE);
		if (role == EXPOSE)
			tell(call->comm, receive.source, POSTED);
	}
	for (uint32_t slot = 1; slot < page->head.posts && role != EXPOSE; slot++)
		if (in_epoch(slot, call, awaits)) {
			page->posts[slot].waiter = t - page->threads + 1, page->posts[slot].waited_at = page->head.steps;
			if (role == END_ACCESS)
				tell(call->comm, page->posts[slot].call.source, COMPLETED);
		}
	unlock();
	free(ranks);

	int error = forward(in);

	if (!lock())
		return error;
	page->comms[call->comm].lossy |= error != 0;
	if (!error && POLLS && !*OUT(flag)) {
		found_nothing(t, call);
	} else {
		for (uint32_t slot = 1; slot < page->head.posts && !HAS(group); slot++)
			if (in_epoch(slot, call, awaits))
				complete(slot, NULL);
		end(t);
	}
	unlock();
	return error;
}
