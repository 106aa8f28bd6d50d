/*
 * The page's table of communicators, which also holds windows and files. These functions need the lock.
 *
 * A communicator that is freed keeps its slot for a while, because other ranks may still wait on it, and a diagnosis
 * then needs this rank's counts. Such a slot is called retired.
 */

enum { MIN_RETIRED = 32 }; /* so many retired slots are left alone, unless the table is full */

static uint16_t retired[MAX_COMMS]; /* a ring of the retired slots, the oldest first */
static uint32_t retired_first, retired_count;
static uint32_t requests_on[MAX_COMMS]; /* the number of requests on each communicator */

/* comm_key keeps files apart from communicators and windows, since their handles may be equal. */
static inline uint64_t comm_key(word handle, int is_file) { return handle * 2 + is_file; }

/* find_comm returns a communicator's slot, or 0 if it has none. */
static inline int find_comm(uint64_t key)
{
	return key == comm_key(mpi.world, 0) ? WORLD_SLOT : look_up(comm_map, key)->slot;
}

static void retire_comm(int slot) { retired[(retired_first + retired_count++) % MAX_COMMS] = slot; }

/* forget_comm takes note that a handle has been freed. */
static void forget_comm(uint64_t key)
{
	struct entry *entry = look_up(comm_map, key);
	if (entry->slot) {
		retire_comm(entry->slot);
		drop_caches();
		erase(comm_map, entry);
	}
}

/* take_comm_slot returns the oldest retired slot that no request refers to, or else a new one, or else 0. */
static int take_comm_slot(void)
{
	for (uint32_t tries = retired_count; tries > (page->head.comm_slots < MAX_COMMS ? MIN_RETIRED : 0); tries--) {
		int slot = retired[retired_first++ % MAX_COMMS];
		retired_count--;
		if (!requests_on[slot]) {
			close_channels(slot);
			return slot;
		}
		retire_comm(slot);
	}
	return page->head.comm_slots < MAX_COMMS ? page->head.comm_slots++ : 0;
}

/* add_comm gives a communicator a slot, if there is one. The id is 0 while the slot is filled, so that the agent never
 * takes the new contents for those of the old communicator. */
static void add_comm(uint64_t key, const struct comm *model)
{
	forget_comm(key);
	int slot = take_comm_slot();
	if (!slot)
		return;
	struct comm *comm = &page->comms[slot];
	comm->id = 0;
	publish();
	*comm = (struct comm){
		.made_by = model->made_by, .made_at = model->made_at,
		.size = model->size, .rank = model->rank, .split = model->split,
	};
	publish();
	comm->id = model->id;
	*look_up(comm_map, key) = (struct entry){key, slot};
}

/* comm_rank_of turns the peer that a call names into a comm rank. In an intercommunicator a call names a rank of the
 * remote group, so a member of the first group adds the size of its own. MPI_PROC_NULL becomes NOBODY. */
static inline int comm_rank_of(int comm, int rank)
{
	const struct comm *c = &page->comms[comm];
	return rank < 0 ? NOBODY : rank + (c->rank < c->split ? c->split : 0);
}
