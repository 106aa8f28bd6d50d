/* Records sends, receives and probes, and the requests that they return. */

/* This has room for the MPI_Status of any ABI. */
typedef struct {
	int64_t room[4];
} status;

/* count_send counts the send of a call, if it has one, and gives the call its number on the channel. */
static inline void count_send(struct call *call)
{
	if (call->comm && call->dest >= 0) {
		struct tally *sent = &channel_for(call->comm, call->dest, call->send_tag)->sent;
		add_to_tally(sent, 1, call->send_tag);
		call->number = sent->count;
	}
}

static inline int has_wildcard(const struct call *call)
{
	return call->source == WILDCARD || (call->source >= 0 && call->recv_tag == WILDCARD);
}

/* count_receive counts the receive of a call that has completed, if it has one. With a wildcard, only the status tells
 * which message was taken, so without a status the communicator is marked as lossy. */
static inline void count_receive(struct call *call, const void *status)
{
	if (!call->comm || call->source == NOBODY)
		return;
	int source = call->source, tag = call->recv_tag;
	if (has_wildcard(call) && status) {
		source = comm_rank_of(call->comm, ((const int *)status)[mpi.source_index]);
		tag = ((const int *)status)[mpi.source_index + 1];
	}
	if (source < 0 || tag < 0)
		page->comms[call->comm].lossy = 1;
	else
		add_to_tally(&channel_for(call->comm, source, tag)->received, 1, tag);
}

/* note_empty_poll counts a poll that has found nothing, which is no progress. The thread's count of polls starts again
 * if the rank has made progress since the last. */
static void note_empty_poll(struct thread *t, const struct call *call)
{
	if (t->polled_at != page->head.steps) {
		t->polled_at = page->head.steps;
		t->polls = t->probe_count = 0;
	}
	t->last_poll.op = call->op;
	t->last_poll.caller = call->caller;
	t->polls++;
	page->head.polls++;
}

/* note_probe counts a probe as an empty poll, and keeps what it has looked for. If there is no room for that, the last
 * probe that is kept is widened to any source and any tag. */
static void note_probe(struct thread *t, const struct call *call)
{
	note_empty_poll(t, call);
	for (uint32_t i = 0; i < t->probe_count; i++)
		if (t->probes[i].comm == call->comm && t->probes[i].source == call->source &&
		    t->probes[i].recv_tag == call->recv_tag)
			return;
	if (t->probe_count < MAX_PROBES)
		t->probes[t->probe_count++] = *call;
	else
		t->probes[MAX_PROBES - 1].source = t->probes[MAX_PROBES - 1].recv_tag = WILDCARD;
}

/* complete_request counts a request's receive, and frees its slot unless it is persistent. status may be NULL.
 * The status of MPI_Isendrecv is not used, because libraries differ on what it holds. */
static void complete_request(int slot, const void *status)
{
	struct request *request = &page->requests[slot];
	if (request->state < REQUEST_ACTIVE)
		return;
	if (request->state == REQUEST_CANCELLED && !status)
		page->comms[request->call.comm].lossy = 1;
	else
		count_receive(&request->call, request->call.dest == NOBODY ? status : NULL);
	request->state = REQUEST_IDLE;
	if (!request_info[slot].persistent)
		remove_request(slot);
}

/* track_request gives a slot to the request that a call has returned. */
static void track_request(struct invocation *in, const struct call *call)
{
	word request = handle_at(HAS(request) ? ARG(request) : ARG(persistent), 0);
	/* A library may return one handle for all requests that complete at once. So an earlier request with this handle
	 * is over, and is closed here, unless another thread is in a call that will close it. */
	int earlier = look_up(request_map, request)->slot;
	if (earlier && !request_info[earlier].held) {
		request_info[earlier].persistent = 0;
		if (page->requests[earlier].state == REQUEST_IDLE)
			remove_request(earlier);
		else
			complete_request(earlier, NULL);
	}
	int slot = add_request(call, HAS(request) ? REQUEST_ACTIVE : REQUEST_IDLE);
	if (slot) {
		request_info[slot].handle = request;
		request_info[slot].persistent = HAS(persistent);
		*look_up(request_map, request) = (struct entry){request, slot};
	}
}

enum { ROUTE_COUNT = 16 };

/* This marks the version of a route whose calls come through a language's bindings, and so need their site found. */
#define BEHIND_BINDINGS ((uint64_t)1 << 63)

/* A route caches what was looked up for an MPI_Send or an MPI_Recv, so that fastpath.h can record a similar call without
 * any lookup. Its size is a power of two, which makes it quicker to find. */
static struct __attribute__((aligned(128))) route {
	word comm, type; /* these four are the call's arguments */
	int peer, tag;
	uint64_t version; /* see cache_version and BEHIND_BINDINGS */
	struct tally one; /* what a message adds to the tally */
	struct tally *tally;
	struct call call; /* its bytes are those of one element */
} routes[2][ROUTE_COUNT]; /* for sends, and for receives */

static inline struct route *route_of(int receives, int peer, int tag)
{
	return &routes[receives][(peer + 5u * tag) % ROUTE_COUNT];
}

static void cache_route(const struct invocation *in, const struct call *call)
{
	int receives = call->op == OP_Recv;
	int named = receives ? INT(source) : INT(dest);
	int peer = receives ? call->source : call->dest;
	int tag = receives ? call->recv_tag : call->send_tag;
	if (!call->comm || peer < 0 || tag < 0 || call->bytes <= 0)
		return;
	struct channel *channel = channel_for(call->comm, peer, tag);
	struct route *route = route_of(receives, named, tag);
	*route = (struct route){
		ARG(comm), ARG(type), named, tag, version_to_cache() | (call->site ? BEHIND_BINDINGS : 0),
		.tally = receives ? &channel->received : &channel->sent, .call = *call,
	};
	add_to_tally(&route->one, 1, tag);
	route->call.bytes /= COUNT(count);
}

/* bytes_of returns the size of a call's data, or -1. It does not look at the datatype if there are no elements, since
 * a program may then pass an invalid one. */
static inline int64_t bytes_of(int64_t count, word type)
{
	int64_t size = count > 0 ? cached_type_size(handle(type)) : 0;
	return size < 0 || count < 0 ? -1 : (int64_t)((uint64_t)size * count);
}

/* has_failed_silently reports whether a call that has returned MPI_SUCCESS must have been refused. MPICH 5 returns it
 * once an error handler of the program's has run, so the arguments have to tell. */
static inline int has_failed_silently(const struct invocation *in, const struct call *call)
{
	if (LIKELY(!page->head.callbacks) || mpi.abi == OPEN_MPI || !call->comm)
		return 0;
	const struct comm *comm = &page->comms[call->comm];
	int has_bad_size = HAS(count) && call->bytes < 0 && !(comm->split && is_collective(in->signature->role));
	int has_bad_root = HAS(root) && !comm->split && call->root < 0;
	int has_bad_rank = call->root >= comm->size || call->dest >= comm->size || call->source >= comm->size;
	return has_bad_size || has_bad_root || has_bad_rank || (call->dest >= 0 && call->send_tag < 0);
}

/* record_message serves a point-to-point call. A send is counted before the library has it, and a receive after it has
 * completed, so that a message which is on its way always shows as sent and not received. */
static int record_message(struct invocation *in, struct thread *t, struct call *call)
{
	status own_status;
	if (HAS(count))
		call->bytes = bytes_of(COUNT(count), ARG(type));
	if (!lock())
		return forward(in);
	call->comm = find_comm(comm_key(handle(ARG(comm)), 0));
	if (HAS(dest)) {
		call->dest = comm_rank_of(call->comm, INT(dest));
		call->send_tag = INT(send_tag);
	}
	if (HAS(source)) {
		call->source = INT(source) == mpi.any_source ? WILDCARD : comm_rank_of(call->comm, INT(source));
		call->recv_tag = INT(recv_tag) == mpi.any_tag ? WILDCARD : INT(recv_tag);
		if (HAS(status) && ARG(status) == mpi.status_ignore && has_wildcard(call))
			ARG(status) = (word)&own_status;
	}
	if (!HAS(persistent))
		count_send(call);
	if (!IS_POLL)
		begin_call(t, call);
	unlock();

	int error = forward(in);

	if (!lock())
		return error;
	if (error || has_failed_silently(in, call)) {
		page->comms[call->comm].lossy = 1;
	} else if (IS_POLL && (!*OUT(flag) || in->signature->role == ROLE_PROBE)) {
		/* MPI_Iprobe is no progress even if it finds a message, since it leaves the message where it is. */
		note_probe(t, call);
		unlock();
		return 0;
	} else if (HAS(request) || HAS(persistent)) {
		track_request(in, call);
	} else if (in->signature->role != ROLE_PROBE) {
		count_receive(call, (void *)ARG(status));
		if ((call->op == OP_Send || call->op == OP_Recv) && !LOAD(concurrent))
			cache_route(in, call);
	}
	end_call(t);
	unlock();
	return error;
}
