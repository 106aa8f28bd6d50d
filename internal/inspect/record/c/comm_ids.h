/*
 * Gives each new communicator, window and file an id that is the same on all its members, without any message.
 *
 * The id is a hash of three things that all members know: the parent's id, the number of the creating call on the
 * parent, and the members themselves where they may differ from the parent's.
 *
 * Two calls are not collective over one parent, and so have no common number: MPI_Intercomm_create, whose groups have
 * different parents, and MPI_Comm_create_group. They use a serial number instead, which counts the communicators that
 * were made with the same hash.
 */

/* This sums up one group of a communicator. */
struct group_digest {
	int size;
	int leader; /* the world rank of its first member */
	uint64_t hash;
};

/* digest_group hashes the world ranks of up to 32 evenly spaced members of the group that group_of returns. It takes a
 * sample because MPI_Group_translate_ranks needs quadratic time in some libraries. It returns 0 on failure, and if a
 * sampled member is of another world. */
static int digest_group(function group_of, word comm, struct group_digest *digest)
{
	enum { SAMPLE = 32 };
	int ranks[SAMPLE], in_world[SAMPLE], n, known;
	word group = 0, world = 0;
	if (group_of(comm, &group) || mpi.Comm_group(mpi.world, &world) || mpi.Group_size(group, &digest->size))
		return 0;
	n = digest->size < SAMPLE ? digest->size : SAMPLE;
	for (int i = 0; i < n; i++)
		ranks[i] = i ? (int64_t)i * (digest->size - 1) / (n - 1) : 0;
	known = n > 0 && !mpi.Group_translate_ranks(group, n, ranks, world, in_world);
	digest->hash = digest->size;
	digest->leader = known ? in_world[0] : 0;
	for (int i = 0; i < n && known; i++) {
		known = in_world[i] >= 0;
		digest->hash = mix(digest->hash, in_world[i]);
	}
	mpi.Group_free(&group);
	mpi.Group_free(&world);
	return known;
}

/* describe_comm asks the library about a new communicator, and sets its id to the hash of its members. It returns 0 on
 * failure, and needs no lock. The first group of an intercommunicator is that whose leader has the lower world rank. */
static int describe_comm(word handle, struct comm *comm)
{
	struct group_digest own, other = {0};
	int inter = 0;
	if (handle == mpi.comm_null || mpi.Comm_test_inter(handle, &inter) || mpi.Comm_rank(handle, &comm->rank) ||
	    !digest_group(mpi.Comm_group, handle, &own) || (inter && !digest_group(mpi.Comm_remote_group, handle, &other)))
		return 0;
	int is_second = inter && other.leader < own.leader;
	comm->id = own.hash + other.hash;
	comm->size = own.size + other.size;
	comm->split = !inter ? 0 : is_second ? other.size : own.size;
	comm->rank += is_second ? other.size : 0;
	return 1;
}

static int serials_are_lost; /* this rank's serial numbers may differ from those of the other members */
static int intercomm_calls;  /* the number of calls of MPI_Intercomm_create that are under way */

/* note_untracked_result is for a call whose result gets no slot. If that call takes a serial number, the other members
 * may have counted it while this rank has not, so this rank's numbers are of no more use. */
static void note_untracked_result(const struct invocation *in)
{
	serials_are_lost |= in->signature->role == ROLE_INTERCOMM || HAS(group_tag);
}

/* next_serial returns the next serial number for a hash, from 1, or 0 if it cannot tell. It needs the lock. */
static uint32_t next_serial(uint64_t key)
{
	enum { MAX_KEYS = 512 };
	static struct entry entries[2 * MAX_KEYS]; /* a map that holds the last number in place of a slot */
	static int used;
	struct entry *entry = look_up((struct map){entries, 2 * MAX_KEYS - 1}, key);
	if (serials_are_lost || (!entry->slot && used == MAX_KEYS))
		return 0;
	used += !entry->slot;
	entry->key = key;
	return ++entry->slot;
}

/* track_result gives an id and a slot to the communicator, the window or the file that a call has made. */
static void track_result(const struct invocation *in, const struct call *call)
{
	const struct comm *parent = &page->comms[call->comm];
	struct comm comm = {
		.made_by = call->op, .made_at = place_of(call),
		.size = parent->size, .rank = parent->rank, .split = parent->split,
	};
	word result = HAS(new_file) ? *(word *)ARG(new_file)
				    : handle_at(HAS(duplicate) ? ARG(duplicate) : ARG(new_comm), 0);
	if ((HAS(new_comm) && !describe_comm(result, &comm)) || !lock())
		return;
	if (!call->comm || parent->miscounted) {
		note_untracked_result(in);
		unlock();
		return;
	}
	uint64_t number = call->number;
	if (in->signature->role != ROLE_INTERCOMM)
		comm.id = mix(comm.id, parent->id);
	if (HAS(group_tag))
		comm.id = mix(comm.id, ~(uint64_t)INT(group_tag));
	if (in->signature->role == ROLE_INTERCOMM || HAS(group_tag))
		number = next_serial(comm.id);
	comm.id = mix(comm.id, number);
	if (number)
		add_comm(comm_key(result, HAS(new_file)), &comm);
	unlock();
}
