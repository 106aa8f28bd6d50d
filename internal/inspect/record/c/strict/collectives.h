/* Says what each member of a collective sends and expects, and has the members agree on that. */

/* A member is this rank's part in one collective. */
struct member {
	const struct invocation *in;
	const struct followed *comm;
	struct party party;
	int is_root;
	int is_invalid; /* a count or a type that matters is */
};

static int64_t count_at(const struct invocation *in, word counts, int index)
{
	return in->id & FORM_LARGE ? ((int64_t *)counts)[index] : ((int *)counts)[index];
}

static struct block data_of(struct member *m, int64_t count, word type)
{
	const struct datatype *d = count > 0 ? datatype_of(type) : NULL;
	m->is_invalid |= count < 0 || (count > 0 && !d);
	return d ? block_of(m->party, &d->signature, count) : block_of(m->party, &(struct type_signature){0}, 0);
}

/* receive_arguments returns what the call's arguments for receiving say about a peer. */
static struct block receive_arguments(struct member *m, int peer)
{
	const struct invocation *in = m->in;
	if ((GIVES(recvcounts) && !GIVEN(recvcounts)) || (GIVES(recvtypes) && !GIVEN(recvtypes)))
		return data_of(m, -1, 0);
	return data_of(m, GIVES(recvcounts) ? count_at(in, GIVEN(recvcounts), peer) : GIVEN_COUNT(recvcount),
		       GIVES(recvtypes) ? handle_at(GIVEN(recvtypes), peer) : GIVEN(recvtype));
}

/* sent_to returns what this member sends to a peer. With MPI_IN_PLACE, the other arguments say that. */
static struct block sent_to(struct member *m, int peer)
{
	const struct invocation *in = m->in;
	if (GIVEN(sendbuf) == lib.in_place && GIVES(recvbuf)) {
		m->is_invalid |= CHECK->kind == CHECK_SCATTER || (CHECK->kind == CHECK_GATHER && !m->is_root);
		int block = CHECK->kind == CHECK_ALLTOALL ? peer : m->comm->rank;
		return m->is_invalid ? data_of(m, -1, 0) : receive_arguments(m, block);
	}
	if ((GIVES(sendcounts) && !GIVEN(sendcounts)) || (GIVES(sendtypes) && !GIVEN(sendtypes)))
		return data_of(m, -1, 0);
	return data_of(m, GIVES(sendcounts) ? count_at(in, GIVEN(sendcounts), peer) : GIVEN_COUNT(sendcount),
		       GIVES(sendtypes) ? handle_at(GIVEN(sendtypes), peer) : GIVEN(sendtype));
}

static struct block expected_from(struct member *m, int peer)
{
	const struct invocation *in = m->in;
	int keeps_own = CHECK->kind == CHECK_SCATTER && m->is_root && GIVEN(recvbuf) == lib.in_place;
	return keeps_own ? sent_to(m, peer) : receive_arguments(m, peer);
}

/* A range is the peers from first up to, but not including, end. */
struct range {
	int first, end;
};

/* peers_of returns those that the member sends to, or else those that it receives from. */
static struct range peers_of(const struct member *m, int sends)
{
	const struct invocation *in = m->in;
	struct range all = {0, m->comm->peers}, root = {INT(root), INT(root) + 1}, none = {0, 0};
	if (CHECK->kind != CHECK_GATHER && CHECK->kind != CHECK_SCATTER)
		return all;
	return sends == (CHECK->kind == CHECK_GATHER) ? root : m->is_root ? all : none;
}

/* add_pair adds the hashes of what goes from one member to another, or with a sign of -1 subtracts them. */
static void add_pair(struct ballot *b, int from, int to, struct block data, int sign)
{
	uint64_t pair = mix(mix(0, from), to);
	b->size_sum += sign * mix(pair, data.party.bytes);
	b->type_sum += sign * mix(pair, data.hash);
	b->untyped |= data.party.bytes && !data.hash;
}

static struct ballot ballot_of(struct member *m)
{
	const struct invocation *in = m->in;
	struct ballot b = {.least = {m->party, 0}, .greatest = {m->party, 0}};
	struct range to = peers_of(m, 1), from = peers_of(m, 0);
	int own = m->comm->rank;
	if (CHECK->kind == CHECK_PLAIN)
		return b;
	if (CHECK->kind == CHECK_REDUCTION && GIVES(sendcounts)) {
		/* All members list the same counts, so the first one's hash balances those of the others. */
		for (int peer = 0; peer < m->comm->peers; peer++)
			add_pair(&b, 0, peer, sent_to(m, peer), own ? -1 : m->comm->peers - 1);
	} else if (CHECK->kind == CHECK_REDUCTION) {
		b.least = b.greatest = sent_to(m, 0);
	} else if (GIVES(sendcounts) || GIVES(recvcounts)) {
		for (int peer = to.first; peer < to.end; peer++)
			add_pair(&b, own, peer, sent_to(m, peer), 1);
		for (int peer = from.first; peer < from.end; peer++)
			add_pair(&b, peer, own, expected_from(m, peer), -1);
	} else {
		/* All blocks are alike, so a member votes with one that it sends and with one that it expects. */
		b.least = b.greatest = to.first < to.end ? sent_to(m, own) : expected_from(m, own);
		if (from.first < from.end) {
			struct block expected = expected_from(m, own);
			keep_extreme(&b.least, &expected, -1);
			keep_extreme(&b.greatest, &expected, 1);
		}
	}
	return b;
}

/* find_pairs has each member tell its peers what it sends, after an agreement has shown that some pair differs. All
 * members are in the same blocking call then. It is called without the lock. */
static void find_pairs(struct member *m, enum reason reason)
{
	const struct invocation *in = m->in;
	int peers = m->comm->peers, is_list = CHECK->kind == CHECK_REDUCTION, is_new = 0;
	struct block *sent = allocate(peers * sizeof *sent), *come = allocate(peers * sizeof *come);
	struct range to = peers_of(m, 1), from = peers_of(m, 0);
	enter();
	for (int peer = to.first; peer < to.end; peer++)
		sent[peer] = sent_to(m, peer);
	leave();
	lib.Alltoall(sent, (int)sizeof *sent, lib.byte, come, (int)sizeof *come, lib.byte, ARG(comm));
	enter();
	for (int peer = from.first; peer < from.end; peer++) {
		struct block expected = is_list ? sent_to(m, m->comm->rank) : expected_from(m, peer);
		struct finding finding = {reason, reason == DIFFERENT_PAIR_SIZES, 1, come[peer].party, expected.party};
		int sizes_differ = come[peer].party.bytes != expected.party.bytes;
		if (finding.is_fatal ? sizes_differ : types_differ(come[peer].hash, expected.hash))
			is_new |= note_finding(&finding);
	}
	leave();
	if (is_new && reason == DIFFERENT_PAIR_SIZES)
		await_end();
	mpi.Barrier(ARG(comm)); /* No member goes on into the call while another waits for the job's end. */
	free(sent), free(come);
}

/* source_of returns the buffer that a nonblocking collective sends from, if it is one block. It needs the lock. */
static struct buffer source_of(const struct member *m)
{
	const struct invocation *in = m->in;
	int kind = CHECK->kind, is_roots = kind == CHECK_SCATTER || in->signature->op == OP_Ibcast;
	if (!GIVES(sendbuf) || !GIVES(sendcount) || GIVEN(sendbuf) == lib.in_place || (is_roots && !m->is_root) ||
	    !m->comm->world_ranks || GIVEN_COUNT(sendcount) <= 0)
		return (struct buffer){0};
	int blocks = kind == CHECK_SCATTER || kind == CHECK_ALLTOALL ? m->comm->peers : 1;
	const struct datatype *d = datatype_of(GIVEN(sendtype));
	return d ? buffer_of(GIVEN(sendbuf), GIVEN_COUNT(sendcount) * blocks, d) : (struct buffer){0};
}

/* agree begins the member's agreement, with *agreement as its owner, and waits for it if the call is a blocking one. It
 * is called with the lock, and returns why the pairs must be looked at, or 0. */
static enum reason agree(struct member *m, struct agreement **agreement)
{
	const struct invocation *in = m->in;
	enum reason verdict = 0;
	if (!m->comm->world_ranks || m->comm->skips_agreements || (HAS(root) && !is_peer(m->comm, INT(root))))
		return 0;
	struct ballot ballot = ballot_of(m);
	if (m->is_invalid)
		return 0;
	struct agreement *a = begin_agreement(ARG(comm), &ballot);
	if (is_excused(m->party.place))
		return 0;
	*agreement = a;
	a->owner = agreement;
	if (!HAS(request)) {
		/* Looking for the pair takes all members, and one that is excused would not come. */
		a->verdict = strict.asks_for_excuses ? NULL : &verdict;
		await_agreement(agreement);
	}
	return verdict;
}

static int check_collective(const struct invocation *in)
{
	struct member m = {.in = in, .party = party_at(place_of_call(in), in->signature->op)};
	struct agreement *agreement = NULL;
	m.party.peer = HAS(root) ? INT(root) : NOBODY;
	m.party.operator = HAS(operator) ? operator_of(handle(ARG(operator))) : OPERATOR_NONE;
	enter();
	struct followed *comm = checked_comm(ARG(comm));
	enum reason verdict = 0;
	test_agreements();
	if ((m.comm = comm)) {
		m.is_root = HAS(root) && INT(root) == comm->rank;
		comm->collectives++;
		verdict = agree(&m, &agreement);
		/* Open MPI carries out MPI_Comm_idup with nonblocking collectives that it starts later, so that they could
		 * be matched with agreements. */
		comm->skips_agreements |= mpi.abi == OPEN_MPI && HAS(duplicate) && HAS(request);
		note_overwriting(ARG(request), &m.party);
	}
	leave();
	if (verdict)
		find_pairs(&m, verdict);

	int error = call_library(in);

	enter();
	if (agreement)
		agreement->owner = NULL;
	if (!error && comm && HAS(request)) {
		struct open_request *r = follow_request(in, ARG(request), &m.party);
		r->transfer.source = source_of(&m);
		if ((r->agreement = agreement))
			agreement->owner = &r->agreement;
		activate(r);
	}
	leave();
	if (!error)
		note_new_object(in, comm);
	return error;
}
