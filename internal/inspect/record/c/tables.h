/* The page's slots, and the private maps that lead to them. Unless it says otherwise, a function here needs the lock. */

static uint32_t things_freed; /* communicators and types, whose handles may come again */

static inline uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return (hash ^ hash >> 29) + 1;
}

/* A map leads from a key to a slot, which is never 0. It has twice the room that the slots need. */
struct entry {
	uint64_t key;
	uint32_t slot;
};

struct map {
	struct entry *entries;
	uint32_t mask;
};

static struct entry comm_entries[2 * COMMS], post_entries[2 * POSTS], channel_entries[2 * CHANNELS];
static const struct map comm_map = {comm_entries, 2 * COMMS - 1}, post_map = {post_entries, 2 * POSTS - 1}, channel_map = {channel_entries, 2 * CHANNELS - 1};

static inline uint32_t home(struct map map, uint64_t key) { return (key * 0x9e3779b97f4a7c15) >> 40 & map.mask; }

/* look_up returns the key's entry, or the empty one where it belongs. */
static inline struct entry *look_up(struct map map, uint64_t key)
{
	uint32_t i = home(map, key);
	while (map.entries[i].slot && map.entries[i].key != key)
		i = (i + 1) & map.mask;
	return &map.entries[i];
}

static void erase(struct map map, struct entry *entry)
{
	uint32_t hole = entry - map.entries;
	for (uint32_t i = (hole + 1) & map.mask; map.entries[i].slot; i = (i + 1) & map.mask)
		if (((i - home(map, map.entries[i].key)) & map.mask) >= ((i - hole) & map.mask))
			map.entries[hole] = map.entries[i], hole = i;
	map.entries[hole].slot = 0;
}

/* Channels */

static uint16_t next_channel[CHANNELS], first_channel[COMMS], spare_channels; /* lists: of each communicator, and of free slots */

static inline uint64_t channel_key(int comm, int peer, int bucket) { return (uint64_t)peer << 16 | comm * BUCKETS | bucket; }

static struct channel *open_channel(struct entry *entry, int comm, int peer, int bucket)
{
	static struct channel overflow;
	uint32_t slot = spare_channels;
	if (slot) {
		spare_channels = next_channel[slot];
	} else if (page->head.channels < CHANNELS) {
		slot = page->head.channels++;
	} else {
		page->comms[comm].lossy = 1;
		return &overflow;
	}
	*entry = (struct entry){channel_key(comm, peer, bucket), slot};
	next_channel[slot] = first_channel[comm], first_channel[comm] = slot;
	page->channels[slot] = (struct channel){.comm = comm, .bucket = bucket, .peer = peer};
	return &page->channels[slot];
}

static inline struct channel *channel(int comm, int peer, uint32_t tag)
{
	struct entry *entry = look_up(channel_map, channel_key(comm, peer, tag % BUCKETS));
	return entry->slot ? &page->channels[entry->slot] : open_channel(entry, comm, peer, tag % BUCKETS);
}

static inline void add(struct tally *tally, int64_t count, uint64_t tag)
{
	tally->count += count, tally->sum += count * tag, tally->squares += count * tag * tag;
}

static void close_channels(int comm)
{
	for (uint32_t slot; (slot = first_channel[comm]);) {
		struct channel *c = &page->channels[slot];
		erase(channel_map, look_up(channel_map, channel_key(comm, c->peer, c->bucket)));
		c->comm = 0;
		first_channel[comm] = next_channel[slot], next_channel[slot] = spare_channels, spare_channels = slot;
	}
}

/* Communicators. One that is freed stays on record for a while, since other ranks may still wait on it. */

enum { WORLD = 1, KEPT = 32 };

static uint16_t freed[COMMS];
static uint32_t freed_first, freed_count;
static uint32_t posts_on[COMMS];

static inline uint64_t comm_key(word handle, int is_file) { return handle * 2 + is_file; }

static inline int find_comm(uint64_t key) { return key == comm_key(mpi.world, 0) ? WORLD : look_up(comm_map, key)->slot; }

static void retire_comm(int slot) { freed[(freed_first + freed_count++) % COMMS] = slot; }

static void forget_comm(uint64_t key)
{
	struct entry *entry = look_up(comm_map, key);
	if (entry->slot) {
		retire_comm(entry->slot);
		__atomic_add_fetch(&things_freed, 1, __ATOMIC_RELAXED);
		erase(comm_map, entry);
	}
}

static int take_comm_slot(void)
{
	for (uint32_t tries = freed_count; tries > (page->head.comms < COMMS ? KEPT : 0); tries--) {
		int slot = freed[freed_first++ % COMMS];
		freed_count--;
		if (!posts_on[slot]) {
			close_channels(slot);
			return slot;
		}
		retire_comm(slot);
	}
	return page->head.comms < COMMS ? page->head.comms++ : 0;
}

static void add_comm(uint64_t key, const struct comm *model)
{
	forget_comm(key);
	int slot = take_comm_slot();
	if (!slot)
		return;
	struct comm *comm = &page->comms[slot];
	comm->id = 0;
	publish();
	*comm = (struct comm){.made_by = model->made_by, .size = model->size, .place = model->place, .split = model->split};
	publish();
	comm->id = model->id;
	*look_up(comm_map, key) = (struct entry){key, slot};
}

/* place_of turns a rank that a call names into a place. */
static inline int place_of(int comm, int rank)
{
	const struct comm *c = &page->comms[comm];
	return rank < 0 ? NOBODY : rank + (c->place < c->split ? c->split : 0);
}

/* Posts */

static struct {
	word handle;
	uint32_t generation; /* rises when the slot is freed */
	uint16_t next_spare;
	uint8_t persistent, held; /* by a call that may complete it */
} requests[POSTS];
static uint16_t spare_posts;

static int add_post(const struct call *call, enum state state)
{
	int slot = spare_posts;
	if (slot) {
		spare_posts = requests[slot].next_spare;
	} else if (page->head.posts < POSTS) {
		slot = page->head.posts++;
	} else {
		page->head.lossy = 1;
		return 0;
	}
	page->posts[slot] = (struct post){.call = *call, .state = state};
	requests[slot].handle = requests[slot].persistent = requests[slot].held = 0;
	posts_on[call->comm]++;
	return slot;
}

static void remove_post(int slot)
{
	struct entry *entry = look_up(post_map, requests[slot].handle);
	if ((int)entry->slot == slot) /* another thread may have been given the handle already */
		erase(post_map, entry);
	requests[slot].generation++;
	posts_on[page->posts[slot].call.comm]--;
	page->posts[slot].state = UNUSED;
	requests[slot].next_spare = spare_posts, spare_posts = slot;
}

/* Types */

enum { TYPES = 8 };

/* Each thread's slot has the sizes of the types that it has used lately. These need no lock. */
static struct type_cache {
	uint32_t things_freed;
	struct {
		word handle;
		int64_t size;
	} types[TYPES];
} type_caches[THREADS];

static inline int64_t cached_type_size(word type)
{
	struct type_cache *cache = &type_caches[me.slot - page->threads];
	if (cache->things_freed != LOAD(things_freed))
		*cache = (struct type_cache){.things_freed = LOAD(things_freed)};
	int i = (type * 0x9e3779b97f4a7c15) >> 61;
	if (cache->types[i].handle != type) {
		cache->types[i].size = type_size(type);
		cache->types[i].handle = type;
	}
	return cache->types[i].size;
}
