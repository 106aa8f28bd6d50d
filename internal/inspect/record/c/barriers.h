/*
 * The barriers that --sync-collectives adds before every nth blocking collective that moves data.
 *
 * All members of a communicator must add the same barriers, or the job hangs. The barriers therefore depend on none of
 * the recorder's tables, which may be full on one rank only, and they go on when recording has stopped. Each
 * communicator has an MPI attribute instead. It points to the count of collectives, or is NULL if the communicator
 * gets no barriers.
 */

static uint64_t sync_every; /* the n above, or 0 for no barriers */
static int sync_key;        /* the attribute's key */
static int syncing;         /* barriers are being added */

/* The count of MPI_COMM_WORLD is no attribute, because clean-up functions may use that communicator while MPI_Finalize
 * deletes its attributes. */
static uint64_t world_count;

/* free_count is the attribute's delete function. */
static int free_count(word comm, int key, void *count, void *extra)
{
	(void)comm, (void)key, (void)extra;
	free(count);
	return 0;
}

static void start_barriers(void)
{
	if (sync_every && !mpi.Comm_create_keyval(copy_nothing, free_count, &sync_key, NULL))
		STORE(syncing, 1);
}

/* world_ranks_of returns the world ranks of a communicator's members, in an array that the caller must free. It returns
 * NULL for one on which the recorder may make no call of its own: an intercommunicator, or one with members of another
 * world, which may have no recorder. */
static int *world_ranks_of(word comm)
{
	word group = 0, world = 0;
	int inter = 0, n = 0;
	if (mpi.Comm_test_inter(comm, &inter) || inter || mpi.Comm_group(comm, &group) || mpi.Comm_group(mpi.world, &world))
		return NULL;
	int *ranks = translate_members(group, world, &n);
	for (int i = 0; ranks && i < n; i++)
		if (ranks[i] < 0) {
			free(ranks);
			ranks = NULL;
		}
	mpi.Group_free(&group);
	mpi.Group_free(&world);
	return ranks;
}

/* is_barrier_due counts a call, and reports whether a barrier must go before it. */
static int is_barrier_due(const struct invocation *in)
{
	int moves_data = HAS(count) || HAS(peer_counts) || HAS(member_counts), found = 0;
	word comm = handle(ARG(comm));
	uint64_t *count = NULL;
	if (!is_collective(in->signature->role) || !moves_data || HAS(request))
		return 0;
	if (comm == mpi.world)
		return ++world_count % sync_every == 0;
	if (!comm || comm == mpi.comm_null || comm == mpi.self || comm == this_thread.freeing ||
	    mpi.Comm_get_attr(comm, sync_key, &count, &found))
		return 0;
	if (!found) {
		int *ranks = world_ranks_of(comm);
		count = ranks ? calloc(1, sizeof *count) : NULL;
		free(ranks);
		mpi.Comm_set_attr(comm, sync_key, count);
	}
	return count && ++*count % sync_every == 0;
}

/* forward_synced passes a call on, after a barrier if one is due. It notes a communicator that is being freed: its
 * delete functions may still make collectives on it, and its attributes must not be read then. */
static RARE int forward_synced(const struct invocation *in)
{
	word outer = this_thread.freeing;
	int error = is_barrier_due(in) ? mpi.Barrier(ARG(comm)) : 0;
	if (in->signature->role == ROLE_FREE_COMM && ARG(freed_comm))
		this_thread.freeing = handle_at(ARG(freed_comm), 0);
	if (!error)
		error = forward(in);
	this_thread.freeing = outer;
	return error;
}

static inline int forward_with_barrier(const struct invocation *in)
{
	return LOAD(syncing) ? forward_synced(in) : forward(in);
}
