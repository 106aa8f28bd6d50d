/* Checks the calls that send or receive, and makes standard sends synchronous. */

/* describe_send reports whether the call's send is valid. It needs the lock. */
static int describe_send(const struct invocation *in, const struct followed *comm, struct party party,
			 struct transfer *t)
{
	if (!HAS(dest) || INT(dest) == lib.no_peer)
		return 1;
	const struct datatype *d = datatype_of(GIVEN(sendtype));
	if (!d || GIVEN_COUNT(sendcount) < 0 || !is_peer(comm, INT(dest)) || INT(send_tag) < 0)
		return 0;
	t->sends = 1;
	t->to = party.peer = comm->world_ranks ? comm->world_ranks[INT(dest)] : NOBODY;
	party.tag = INT(send_tag);
	t->sent.address = (struct address){comm->id, comm->rank, INT(send_tag)};
	t->sent.block = block_of(party, &d->signature, GIVEN_COUNT(sendcount));
	if (GIVES(recvbuf) || !HAS(source)) /* The calls that replace their buffer do change it. */
		t->source = buffer_of(GIVEN(sendbuf), GIVEN_COUNT(sendcount), d);
	return 1;
}

/* describe_receive reports whether the call's receive is valid. It needs the lock. */
static int describe_receive(const struct invocation *in, const struct followed *comm, struct party party,
			    struct transfer *t)
{
	if (!HAS(source) || INT(source) == lib.no_peer)
		return 1;
	int source = INT(source) == mpi.any_source ? WILDCARD : INT(source);
	int tag = INT(recv_tag) == mpi.any_tag ? WILDCARD : INT(recv_tag);
	if ((INT(source) != mpi.any_source && !is_peer(comm, source)) || (INT(recv_tag) != mpi.any_tag && tag < 0))
		return 0;
	t->receives = 1;
	party.peer = source == WILDCARD ? WILDCARD : comm->world_ranks ? comm->world_ranks[source] : NOBODY;
	party.tag = tag;
	t->wanted = (struct receive){.address = {comm->world_ranks ? comm->id : 0, source, tag}, .party = party};
	t->wanted.signature.matches_any = 1;
	if (!GIVES(recvbuf) && !GIVES(sendbuf)) /* A matching probe takes a message, whose type it does not know. */
		return 1;
	const struct datatype *d = datatype_of(GIVES(recvbuf) ? GIVEN(recvtype) : GIVEN(sendtype));
	int64_t count = GIVES(recvbuf) ? GIVEN_COUNT(recvcount) : GIVEN_COUNT(sendcount);
	if (!d || count < 0)
		return 0;
	t->wanted.party = block_of(party, &d->signature, count).party;
	t->wanted.signature = d->signature;
	t->wanted.buffer = buffer_of(GIVES(recvbuf) ? GIVEN(recvbuf) : GIVEN(sendbuf), count, d);
	return 1;
}

/* exchange_synchronously is MPI_Sendrecv with a send that waits for its receive. */
static int exchange_synchronously(struct invocation *in)
{
	word request = 0;
	function send = originals[OP_Issend * FORM_COUNT + (in->id & FORM_LARGE)];
	int error = send(GIVEN(sendbuf), GIVEN(sendcount), GIVEN(sendtype), ARG(dest), ARG(send_tag), ARG(comm), &request);
	if (error)
		return error;
	ARG(dest) = lib.no_peer;
	error = call_library(in);
	int late_error = lib.Wait(&request, mpi.status_ignore);
	return error ? error : late_error;
}

/* call_synchronously passes a call on with a synchronous send in place of a standard one. It may change the call. */
static int call_synchronously(struct invocation *in)
{
	int form = in->id % FORM_COUNT;
	switch (in->signature->op) {
	case OP_Send: in->id = OP_Ssend * FORM_COUNT + form; break;
	case OP_Isend: in->id = OP_Issend * FORM_COUNT + form; break;
	case OP_Send_init: in->id = OP_Ssend_init * FORM_COUNT + form; break;
	case OP_Sendrecv: return exchange_synchronously(in);
	}
	return call_library(in);
}

/* finish_message follows a call that has succeeded. receive is its own, if it has posted one. It needs the lock. */
static void finish_message(const struct invocation *in, const struct transfer *t, struct receive *receive, int is_own)
{
	word variable = HAS(request) ? ARG(request) : ARG(persistent);
	if (variable) {
		struct open_request *r = follow_request(in, variable, party_of(t));
		r->transfer = *t;
		r->receive = receive;
		r->is_persistent = HAS(persistent);
		r->is_users = is_own;
		if (!r->is_persistent)
			activate(r);
	} else if (receive && HAS(flag) && !*OUT(flag)) {
		discard(&mail.receives, &receive->link);
	} else if (receive) {
		finish_receive(receive, (void *)ARG(status));
		pair_receives();
	}
}

/* This is the message whose call the thread is in. An error handler may throw, so that the call never returns. */
static __thread struct {
	int is_under_way;
	int to;
	struct receive *receive;
} current_message __attribute__((tls_model("initial-exec")));

/* fail_current_message does nothing if there is none. It takes the lock itself. */
static void fail_current_message(void)
{
	if (!current_message.is_under_way)
		return;
	current_message.is_under_way = strict_thread.outer_op = 0;
	enter();
	if (current_message.to != NOBODY)
		take_back(current_message.to);
	if (current_message.receive)
		abandon_receive(current_message.receive);
	leave();
}

static int check_message(const struct invocation *program_call)
{
	struct invocation changed = *program_call, *in = &changed;
	struct party party = party_at(place_of_call(in), in->signature->op);
	int is_own = HAS(persistent) && is_users(party.place);
	struct transfer t = {0};
	struct status status;
	enter();
	const struct followed *comm = checked_comm(ARG(comm));
	if (!comm || !describe_send(in, comm, party, &t) || !describe_receive(in, comm, party, &t) ||
	    (!t.sends && !t.receives)) {
		leave();
		return call_library(in);
	}
	int is_synchronous = t.sends && !is_excused(party.place);
	struct receive *receive = HAS(persistent) ? NULL : begin_transfer(&t);
	note_overwriting(ARG(request), party_of(&t));
	leave();
	if (HAS(status) && ARG(status) == mpi.status_ignore)
		ARG(status) = (word)&status;

	current_message.is_under_way = 1;
	current_message.to = t.sends && !HAS(persistent) ? t.to : NOBODY;
	current_message.receive = receive;
	int error = is_synchronous ? call_synchronously(in) : call_library(in);

	if (error) {
		fail_current_message();
		return error;
	}
	enter();
	finish_message(in, &t, current_message.is_under_way ? receive : NULL, is_own);
	current_message.is_under_way = 0;
	leave();
	return 0;
}
