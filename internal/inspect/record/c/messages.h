/* Sends, receives and probes, and the keeping of requests. */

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

/* found_nothing notes a poll, which is no progress. */
static void found_nothing(struct thread *t, const struct call *call)
{
	if (t->polled_at != page->head.steps)
		t->polled_at = page->head.steps, t->polls = t->probed = 0;
	t->poll.op = call->op, t->poll.caller = call->caller;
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
		requests[slot].handle = request, requests[slot].persistent = HAS(persistent);
		*look_up(post_map, request) = (struct entry){request, slot};
	}
}

/* A route is what an earlier MPI_Send or MPI_Recv has worked out, for frequent.h. It holds until a communicator or a type is freed. */
static struct route {
	word comm, type;
	int peer, tag;
	uint32_t things_freed;
	struct tally *tally;
	struct call call; /* its bytes are those of one element */
} routes[2][16];

static inline struct route *route_of(int receives, int peer, int tag) { return &routes[receives][(peer + 5u * tag) % 16]; }

static void keep_route(const struct invocation *in, const struct call *call)
{
	int receives = call->op == OP_Recv;
	int named = receives ? INT(source) : INT(dest), peer = receives ? call->source : call->dest, tag = receives ? call->wanted : call->tag;
	if (!call->comm || peer < 0 || tag < 0 || call->bytes <= 0)
		return;
	struct channel *way = channel(call->comm, peer, tag);
	struct route *route = route_of(receives, named, tag);
	*route = (struct route){ARG(comm), ARG(type), named, tag, LOAD(things_freed), receives ? &way->received : &way->sent, *call};
	route->call.bytes /= COUNT(count);
}

/* bytes_of asks for the size of a type only where MPI says that the type matters. */
static inline int64_t bytes_of(int64_t count, word type)
{
	int64_t size = count > 0 ? cached_type_size(handle(type)) : 0;
	return size < 0 || count < 0 ? -1 : (int64_t)((uint64_t)size * count);
}

static int exchange(struct invocation *in, struct thread *t, struct call *call)
{
	status own;
	if (HAS(count))
		call->bytes = bytes_of(COUNT(count), ARG(type));
	if (!lock())
		return forward(in);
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
	if (!POLLS)
		begin(t, call);
	unlock();

	int error = forward(in);

	if (!lock())
		return error;
	if (error) {
		page->comms[call->comm].lossy = 1;
	} else if (POLLS && (!*OUT(flag) || in->shape->role == PROBE)) {
		note_probe(t, call);
		unlock();
		return 0;
	} else if (HAS(request) || HAS(persistent)) {
		keep_request(in, call);
	} else if (in->shape->role != PROBE) {
		count_receive(call, (void *)ARG(status));
		if ((call->op == OP_Send || call->op == OP_Recv) && !LOAD(concurrent))
			keep_route(in, call);
	}
	end(t);
	unlock();
	return error;
}
