/*
 * Records the epochs of a window that are opened between named groups, as if they were messages.
 *
 * MPI_Win_post sends a message to each origin, which that origin's access epoch receives. MPI_Win_complete sends one
 * to each target, which that target's exposure epoch receives. A call that opens an epoch posts these receives as
 * requests, and the call that closes the epoch completes them. A diagnosis thus needs no rules of its own for epochs.
 */

enum { TAG_POSTED, TAG_COMPLETED };

/* window_ranks translates the members of a group to ranks of the window, and sets *n to their number. It returns an
 * array that the caller must free, or NULL on failure. */
static int *window_ranks(word window, word group, int *n)
{
	word whole = 0;
	if (mpi.Win_get_group(window, &whole))
		return NULL;
	int *ranks = translate_members(group, whole, n);
	mpi.Group_free(&whole);
	return ranks;
}

static void count_epoch_send(int window, int peer, int tag)
{
	count_send(&(struct call){.comm = window, .dest = peer, .send_tag = tag});
}

/* is_epoch_receive reports whether a slot holds an open receive with a given tag, on the call's window. */
static int is_epoch_receive(int slot, const struct call *call, int tag)
{
	const struct request *request = &page->requests[slot];
	return request->state == REQUEST_ACTIVE && request->call.comm == call->comm && request->call.recv_tag == tag;
}

/* record_epoch serves the calls that open and close epochs. Only those that open one have a group. */
static int record_epoch(struct invocation *in, struct thread *t, struct call *call)
{
	enum role role = in->signature->role;
	int n = 0;
	int awaited_tag = role == ROLE_EXPOSE || role == ROLE_END_EXPOSE ? TAG_COMPLETED : TAG_POSTED;
	if (!lock())
		return forward(in);
	call->comm = find_comm(comm_key_of(in));
	unlock();
	if (!call->comm)
		return record_generic(in, t, call);
	int *ranks = HAS(group) ? window_ranks(ARG(comm), ARG(group), &n) : NULL;
	if (!lock()) {
		free(ranks);
		return forward(in);
	}
	page->comms[call->comm].lossy |= HAS(group) && !ranks;
	if (!IS_POLL)
		begin_call(t, call);
	for (int i = 0; ranks && i < n; i++) {
		struct call receive = *call;
		receive.source = comm_rank_of(call->comm, ranks[i]);
		receive.recv_tag = awaited_tag;
		add_request(&receive, REQUEST_ACTIVE);
		if (role == ROLE_EXPOSE)
			count_epoch_send(call->comm, receive.source, TAG_POSTED);
	}
	/* Every call but MPI_Win_post may wait for the epoch's receives. */
	for (uint32_t slot = 1; slot < page->head.request_slots && role != ROLE_EXPOSE; slot++)
		if (is_epoch_receive(slot, call, awaited_tag)) {
			page->requests[slot].waiter = t - page->threads + 1;
			page->requests[slot].waited_at = page->head.steps;
			if (role == ROLE_END_ACCESS)
				count_epoch_send(call->comm, page->requests[slot].call.source, TAG_COMPLETED);
		}
	unlock();
	free(ranks);

	int error = forward(in);

	if (!lock())
		return error;
	page->comms[call->comm].lossy |= error != 0;
	if (!error && IS_POLL && !*OUT(flag)) {
		note_empty_poll(t, call);
	} else {
		for (uint32_t slot = 1; slot < page->head.request_slots && !HAS(group); slot++)
			if (is_epoch_receive(slot, call, awaited_tag))
				complete_request(slot, NULL);
		end_call(t);
	}
	unlock();
	return error;
}
