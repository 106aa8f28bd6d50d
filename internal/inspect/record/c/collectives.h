/* Collectives, and the communicators, windows and files that they make. */

static void count_collective(struct call *call, int compared)
{
	struct comm *comm = &page->comms[call->comm];
	const struct run *last = &comm->runs[(comm->run_count - 1) % RUNS];
	call->number = comm->count + 1;
	if (!comm->run_count || last->op != call->op || last->root != call->root || last->bytes != call->bytes || last->caller != call->caller) {
		comm->runs[comm->run_count % RUNS] = (struct run){call->number, call->bytes, call->caller, call->root, call->op};
		publish();
		comm->run_count++;
	}
	if (compared)
		comm->hash = mix(mix(mix(comm->hash, call->op), call->root), call->bytes);
	if (!(call->number & (call->number - 1)) && __builtin_ctzll(call->number) < MARKS)
		comm->marks[__builtin_ctzll(call->number)] = comm->hash;
	publish();
	comm->count = call->number;
}

/* A side is one group of a communicator. */
struct side {
	int size, leader;
	uint64_t hash;
};

/* survey takes the world ranks of some members. All would cost some libraries the square of their number.
 * It returns 0 if one is of another world. */
static int survey(function group_of, word comm, struct side *side)
{
	enum { SAMPLE = 32 };
	int ranks[SAMPLE], in_world[SAMPLE], n, known;
	word group = 0, world = 0;
	if (group_of(comm, &group) || mpi.Comm_group(mpi.world, &world) || mpi.Group_size(group, &side->size))
		return 0;
	n = side->size < SAMPLE ? side->size : SAMPLE;
	for (int i = 0; i < n; i++)
		ranks[i] = i ? (int64_t)i * (side->size - 1) / (n - 1) : 0;
	known = n > 0 && !mpi.Group_translate_ranks(group, n, ranks, world, in_world);
	side->hash = side->size, side->leader = known ? in_world[0] : 0;
	for (int i = 0; i < n && known; i++)
		known = in_world[i] >= 0, side->hash = mix(side->hash, in_world[i]);
	mpi.Group_free(&group), mpi.Group_free(&world);
	return known;
}

/* describe gives a new communicator the hash of its members for an id. It needs no lock. */
static int describe(word handle, struct comm *comm)
{
	struct side own, other = {0};
	int inter = 0;
	if (handle == mpi.no_comm || mpi.Comm_test_inter(handle, &inter) || mpi.Comm_rank(handle, &comm->place) ||
	    !survey(mpi.Comm_group, handle, &own) || (inter && !survey(mpi.Comm_remote_group, handle, &other)))
		return 0;
	int second = inter && other.leader < own.leader;
	comm->id = own.hash + other.hash, comm->size = own.size + other.size;
	comm->split = !inter ? 0 : second ? other.size : own.size;
	comm->place += second ? other.size : 0;
	return 1;
}

static int repeats_are_lost;
static int bridges; /* the calls of MPI_Intercomm_create that are under way */

/* lose_repeats is told of a call whose result is not taken up. The other members may count it, and this rank cannot. */
static void lose_repeats(const struct invocation *in) { repeats_are_lost |= in->shape->role == BRIDGE || HAS(label); }

/* repeats counts the communicators that were made with one key, by calls that are collective over no one parent. It returns 0 if it has lost count. */
static uint32_t repeats(uint64_t key)
{
	enum { KEYS = 512 };
	static struct entry entries[2 * KEYS];
	static int used;
	struct entry *entry = look_up((struct map){entries, 2 * KEYS - 1}, key);
	if (repeats_are_lost || (!entry->slot && used == KEYS))
		return 0;
	used += !entry->slot, entry->key = key;
	return ++entry->slot;
}

/* keep_result takes up what a call has made. Its id needs no message: all members know the parent's, and the call's number. */
static void keep_result(const struct invocation *in, const struct call *call)
{
	const struct comm *parent = &page->comms[call->comm];
	struct comm comm = {.made_by = call->op, .size = parent->size, .place = parent->place, .split = parent->split};
	word result = HAS(opened) ? *(word *)ARG(opened) : handle_at(HAS(copy) ? ARG(copy) : ARG(made), 0);
	if ((HAS(made) && !describe(result, &comm)) || !lock())
		return;
	if (!call->comm || parent->miscounted) {
		lose_repeats(in);
		unlock();
		return;
	}
	uint64_t number = call->number;
	if (in->shape->role != BRIDGE)
		comm.id = mix(comm.id, parent->id);
	if (HAS(label))
		comm.id = mix(comm.id, ~(uint64_t)INT(label));
	if (in->shape->role == BRIDGE || HAS(label))
		number = repeats(comm.id);
	comm.id = mix(comm.id, number);
	if (number)
		add_comm(comm_key(result, HAS(opened)), &comm);
	unlock();
}

/* subject returns the key of what a call is made on. */
static uint64_t subject(const struct invocation *in)
{
	if (HAS(freed))
		return comm_key(ARG(freed) ? handle_at(ARG(freed), 0) : 0, 0);
	if (HAS(closed))
		return comm_key(ARG(closed) ? *(word *)ARG(closed) : 0, 1);
	return HAS(file) ? comm_key(ARG(file), 1) : comm_key(handle(ARG(comm)), 0);
}

/* measure leaves out the arguments of a collective on an intercommunicator, which differ between its groups. */
static void measure(const struct invocation *in, struct call *call)
{
	const struct comm *comm = &page->comms[call->comm];
	if (comm->split)
		return;
	if (HAS(root))
		call->root = INT(root);
	int as_root = HAS(rootcount) && call->root == comm->place;
	if (HAS(count))
		call->bytes = as_root ? bytes_of(COUNT(rootcount), ARG(roottype)) : bytes_of(COUNT(count), ARG(type));
}

/* take_part records a collective, or a call about which no more is known than that it is under way. */
static int take_part(struct invocation *in, struct thread *t, struct call *call)
{
	enum role role = in->shape->role;
	uint64_t key = subject(in);
	if (!lock())
		return forward_with_barrier(in);
	call->comm = find_comm(key);
	unlock();
	if (call->comm || !HAS(comm))
		measure(in, call);
	if (!lock())
		return forward_with_barrier(in);
	if (call->comm && is_collective(role))
		count_collective(call, role != FILE_ALL);
	if (HAS(freed) || HAS(closed))
		forget_comm(key);
	if (role == BRIDGE && bridges++) /* two threads' calls may end in another order on another rank */
		repeats_are_lost = 1;
	begin(t, call);
	unlock();

	int error = forward_with_barrier(in);

	if (!error && (HAS(copy) || HAS(made) || HAS(opened)))
		keep_result(in, call);
	if (!lock())
		return error;
	bridges -= role == BRIDGE;
	if (!error && HAS(request))
		keep_request(in, call);
	/* The library may have refused the call on this rank alone. A file that cannot be opened fails on all. */
	if (error && is_collective(role) && !HAS(opened))
		page->comms[call->comm].miscounted = 1;
	end(t);
	unlock();
	return error;
}
