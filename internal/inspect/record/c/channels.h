/* The page's table of channels, which count the messages to and from each peer. These functions need the lock. */

/* Slots are linked in lists: one for each communicator, and one of the free slots. */
static uint16_t next_channel[MAX_CHANNELS], first_channel[MAX_COMMS], first_free_channel;

static inline uint64_t channel_key(int comm, int peer, int bucket)
{
	return (uint64_t)peer << 16 | comm * TAG_BUCKETS | bucket;
}

/* open_channel takes a slot, and fills the map's empty entry for it. If the table is full, it marks the communicator
 * as lossy and returns a channel outside the page, so that no caller has to check. */
static struct channel *open_channel(struct entry *entry, int comm, int peer, int bucket)
{
	static struct channel overflow;
	uint32_t slot = first_free_channel;
	if (slot) {
		first_free_channel = next_channel[slot];
	} else if (page->head.channel_slots < MAX_CHANNELS) {
		slot = page->head.channel_slots++;
	} else {
		page->comms[comm].lossy = 1;
		return &overflow;
	}
	*entry = (struct entry){channel_key(comm, peer, bucket), slot};
	next_channel[slot] = first_channel[comm];
	first_channel[comm] = slot;
	page->channels[slot] = (struct channel){.comm = comm, .bucket = bucket, .peer = peer};
	return &page->channels[slot];
}

/* channel_for returns the channel that counts a message, and opens it if need be. */
static inline struct channel *channel_for(int comm, int peer, uint32_t tag)
{
	struct entry *entry = look_up(channel_map, channel_key(comm, peer, tag % TAG_BUCKETS));
	return entry->slot ? &page->channels[entry->slot] : open_channel(entry, comm, peer, tag % TAG_BUCKETS);
}

/* add_to_tally counts messages with one tag. A negative count takes them back. */
static inline void add_to_tally(struct tally *tally, int64_t count, uint64_t tag)
{
	tally->count += count;
	tally->sum += count * tag;
	tally->squares += count * tag * tag;
}

/* close_channels frees all channels of a communicator. */
static void close_channels(int comm)
{
	for (uint32_t slot; (slot = first_channel[comm]);) {
		struct channel *c = &page->channels[slot];
		erase(channel_map, look_up(channel_map, channel_key(comm, c->peer, c->bucket)));
		c->comm = 0;
		first_channel[comm] = next_channel[slot];
		next_channel[slot] = first_free_channel;
		first_free_channel = slot;
	}
}
