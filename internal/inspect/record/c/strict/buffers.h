/* The buffers of calls that are under way: where they lie, and whether they change. These functions need the lock. */

struct buffer {
	word address;
	int64_t count;
	word type;
	uint64_t type_serial; /* The program may free the type before the call is complete. */
	word start, end;      /* all its bytes lie between these */
	int has_gaps;
	int may_have_gaps; /* A derived type may repeat as many bytes as it leaves out. */
};

static struct buffer buffer_of(word address, int64_t count, const struct datatype *d)
{
	int64_t last = (count - 1) * d->extent, size = d->signature.whole.bytes;
	struct buffer b = {address, count, d->node.key, d->node.serial};
	if (count > 0 && size > 0) {
		b.start = address + d->first_byte + (last < 0 ? last : 0);
		b.end = address + d->first_byte + (last > 0 ? last : 0) + d->span;
		b.has_gaps = d->span != size || (count > 1 && d->extent != size);
		b.may_have_gaps = b.has_gaps || d->is_derived;
	}
	return b;
}

/* do_overlap is sure of buffers with gaps only if they are laid out alike, since they may well interleave. */
static int do_overlap(const struct buffer *a, const struct buffer *b)
{
	if (a->start == a->end || b->start == b->end)
		return 0;
	if (a->has_gaps || b->has_gaps)
		return a->address == b->address && a->type_serial == b->type_serial;
	return a->start < b->end && b->start < a->end;
}

/* hash_bytes never returns 0. Its four lanes let the multiplications overlap. */
static uint64_t hash_bytes(const char *bytes, size_t size)
{
	typedef uint64_t __attribute__((may_alias, aligned(1))) unaligned;
	uint64_t lanes[4] = {0};
	size_t i = 0;
	for (; i + sizeof lanes <= size; i += sizeof lanes)
		for (int lane = 0; lane < 4; lane++)
			lanes[lane] = mix(lanes[lane], ((const unaligned *)(bytes + i))[lane]);
	for (; i < size; i++)
		lanes[0] = mix(lanes[0], bytes[i]);
	return mix(mix(mix(lanes[0], lanes[1]), lanes[2]), lanes[3]) | 1;
}

/* These results of checksum_of are even, and so are no hash. */
enum { NOT_CHECKED = 0, UNREADABLE = 2 };

/* checksum_of reads no memory that the CPU cannot, such as a GPU's. */
static uint64_t checksum_of(const struct buffer *b)
{
	enum { MAX_PACKED = 64 << 20 };
	if (b->start == b->end)
		return NOT_CHECKED;
	if (!is_readable(b->start) || ((b->start ^ (b->end - 1)) >> 12 && !is_readable(b->end - 1)))
		return UNREADABLE;
	if (!b->may_have_gaps)
		return hash_bytes((const char *)b->start, b->end - b->start);
	const struct datatype *d = find(&datatypes, b->type, b->type_serial);
	int room = 0, size = 0;
	if (!d || d->signature.whole.bytes > MAX_PACKED / b->count)
		return NOT_CHECKED;
	lib.Pack_size((int)b->count, b->type, strict.side, &room);
	char *packed = allocate(room);
	lib.Pack(b->address, (int)b->count, b->type, packed, room, &size, strict.side);
	uint64_t sum = hash_bytes(packed, size);
	free(packed);
	return sum;
}

static int has_changed(const struct buffer *b, uint64_t checksum)
{
	uint64_t now = checksum & 1 ? checksum_of(b) : NOT_CHECKED;
	return now != NOT_CHECKED && now != checksum;
}
