/*
 * The private hash maps that lead from a key to a slot of the page. They need the lock.
 *
 * A map is an array with linear probing. Its length is a power of two, and twice the number of slots, so a search
 * always ends at an empty entry.
 */

#define GOLDEN_RATIO 0x9e3779b97f4a7c15 /* 2^64 divided by the golden ratio, the multiplier of Fibonacci hashing */

/* mix adds a value to a hash. Ranks compare the results, so all must compute them alike. */
static inline uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * GOLDEN_RATIO;
	return (hash ^ hash >> 29) + 1;
}

struct entry {
	uint64_t key;
	uint32_t slot; /* 0 if the entry is empty */
};

struct map {
	struct entry *entries;
	uint32_t mask; /* the number of entries, less 1 */
};

static struct entry comm_entries[2 * MAX_COMMS], request_entries[2 * MAX_REQUESTS], channel_entries[2 * MAX_CHANNELS];
static const struct map comm_map = {comm_entries, 2 * MAX_COMMS - 1};
static const struct map request_map = {request_entries, 2 * MAX_REQUESTS - 1};
static const struct map channel_map = {channel_entries, 2 * MAX_CHANNELS - 1};

/* first_index returns the index at which the search for a key begins. */
static inline uint32_t first_index(struct map map, uint64_t key) { return (key * GOLDEN_RATIO) >> 40 & map.mask; }

/* look_up returns the key's entry, or the empty one where it belongs. */
static inline struct entry *look_up(struct map map, uint64_t key)
{
	uint32_t i = first_index(map, key);
	while (map.entries[i].slot && map.entries[i].key != key)
		i = (i + 1) & map.mask;
	return &map.entries[i];
}

/* erase removes an entry. A hole would cut short the search for the entries after it, so each of those whose search
 * passes the hole is moved into it, which leaves a new hole. */
static void erase(struct map map, struct entry *entry)
{
	uint32_t hole = entry - map.entries;
	for (uint32_t i = (hole + 1) & map.mask; map.entries[i].slot; i = (i + 1) & map.mask)
		if (((i - first_index(map, map.entries[i].key)) & map.mask) >= ((i - hole) & map.mask)) {
			map.entries[hole] = map.entries[i];
			hole = i;
		}
	map.entries[hole].slot = 0;
}
