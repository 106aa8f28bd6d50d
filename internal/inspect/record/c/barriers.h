/*
 * The barriers of --sync-collectives. All members of a communicator must add
 * the same ones, or the job hangs. So they depend on none of the recorder's
 * tables, which may be full on one rank, and go on when recording has stopped.
 * Each communicator keeps its count in an MPI attribute.
 */

static uint64_t sync_every; /* 0 for never */
static int sync_key;
static int syncing;
static uint64_t world_count; /* is no attribute, since clean-up functions use the world while MPI_Finalize deletes those */

/* A communicator's attribute points to its count of blocking collectives, or is NULL if it gets no barriers. */
static int forget_count(word comm, int key, void *count, void *extra)
{
	(void)comm, (void)key, (void)extra;
	free(count);
	return 0;
}

static void start_barriers(void)
{
	if (sync_every && !mpi.Comm_create_keyval(copy_nothing, forget_count, &sync_key, NULL))
		STORE(syncing, 1);
}

/* may_sync leaves out intercommunicators, and those with members of another world, which may have no recorder. */
static int may_sync(word comm)
{
	word group = 0, world = 0;
	int inter = 0, n = 0;
	if (mpi.Comm_test_inter(comm, &inter) || inter || mpi.Comm_group(comm, &group) || mpi.Comm_group(mpi.world, &world))
		return 0;
	int *ranks = translate_members(group, world, &n), all_ours = ranks != NULL;
	for (int i = 0; all_ours && i < n; i++)
		all_ours = ranks[i] >= 0;
	free(ranks);
	mpi.Group_free(&group);
	mpi.Group_free(&world);
	return all_ours;
}

static int is_barrier_due(const struct invocation *in)
{
	int moves_data = HAS(count) || HAS(counts) || HAS(shares), found = 0;
	word comm = handle(ARG(comm));
	uint64_t *count = NULL;
	if (!is_collective(in->shape->role) || !moves_data || HAS(request))
		return 0;
	if (comm == mpi.world)
		return ++world_count % sync_every == 0;
	if (!comm || comm == mpi.no_comm || comm == mpi.self || comm == me.freeing || mpi.Comm_get_attr(comm, sync_key, &count, &found))
		return 0;
	if (!found) {
		count = may_sync(comm) ? calloc(1, sizeof *count) : NULL;
		mpi.Comm_set_attr(comm, sync_key, count);
	}
	return count && ++*count % sync_every == 0;
}

/* While a communicator is freed, its delete functions may make collectives on it, but its attributes are not to be read. */
static RARE int forward_synced(const struct invocation *in)
{
	word outer = me.freeing;
	int error = is_barrier_due(in) ? mpi.Barrier(ARG(comm)) : 0;
	if (in->shape->role == FREE && ARG(freed))
		me.freeing = handle_at(ARG(freed), 0);
	if (!error)
		error = forward(in);
	me.freeing = outer;
	return error;
}

static inline int forward_with_barrier(const struct invocation *in) { return LOAD(syncing) ? forward_synced(in) : forward(in); }
