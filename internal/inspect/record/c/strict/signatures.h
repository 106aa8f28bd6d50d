/*
 * Type signatures: the sequence of basic types in some data, as a hash that ranks can compare. These functions need the
 * lock.
 *
 * Basic types count as the same if they have one kind and size, as MPI_LONG and MPI_INT64_T do.
 * MPI_BYTE, MPI_PACKED and types that are not known match any other. So do unsigned bytes, which is how mpi4py sends
 * raw memory.
 */

/* The hash of a sequence is a polynomial, so that of two in a row follows from theirs. */
struct sequence {
	uint64_t hash, shift; /* shift is the multiplier to the power of the length */
	int64_t bytes;
};

struct type_signature {
	struct sequence whole;
	struct sequence element; /* the one basic type that it is made of; all 0 if there are several */
	int matches_any;
	char name[NAME_BYTES]; /* of that element */
};

static const struct sequence empty_sequence = {0, 1, 0};

static struct sequence joined(struct sequence a, struct sequence b)
{
	return (struct sequence){a.hash * b.shift + b.hash, a.shift * b.shift, a.bytes + b.bytes};
}

static struct sequence repeated(struct sequence unit, uint64_t count)
{
	struct sequence all = empty_sequence;
	for (; count; count >>= 1) {
		if (count & 1)
			all = joined(all, unit);
		if (count > 1)
			unit = joined(unit, unit);
	}
	return all;
}

static struct type_signature basic_signature(word type, int64_t size)
{
	static const char *const kinds[] = {
		SIGNED_TYPES " AINT OFFSET COUNT", UNSIGNED_TYPES, REAL_TYPES, COMPLEX_TYPES, "LOGICAL C_BOOL CXX_BOOL",
		"CHAR SIGNED_CHAR CHARACTER INT8_T",
	};
	enum { KINDS = sizeof kinds / sizeof *kinds };
	char name[256] = "";
	int length, kind = 0;
	if (mpi.Type_get_name)
		mpi.Type_get_name(type, name, &length);
	while (kind < KINDS && !(starts_with(name, "MPI_") && is_listed(name + 4, kinds[kind])))
		kind++;
	struct sequence element = {mix(mix(0, kind), size), GOLDEN_RATIO, size};
	struct type_signature s = {.whole = element, .element = element, .matches_any = kind == KINDS};
	memcpy(s.name, name, NAME_BYTES - 1);
	return s;
}

/* An envelope counts the arguments with which a datatype was made. */
struct envelope {
	int64_t integers, addresses, large_counts, types;
};

static struct envelope envelope_of(word type)
{
	struct envelope e = {0};
	int integers = 0, addresses = 0, types = 0, combiner;
	if (lib.Type_get_envelope_c) { /* The older call fails for a type that was made with large counts. */
		lib.Type_get_envelope_c(type, &e.integers, &e.addresses, &e.large_counts, &e.types, &combiner);
		return e;
	}
	lib.Type_get_envelope(type, &integers, &addresses, &types, &combiner);
	return (struct envelope){integers, addresses, 0, types};
}

/* add_part appends count elements of a part to a signature. */
static void add_part(struct type_signature *s, const struct type_signature *part, int64_t count)
{
	if (count <= 0 || !part->whole.bytes)
		return;
	if (!s->whole.bytes) {
		s->element = part->element;
		memcpy(s->name, part->name, NAME_BYTES);
	} else if (s->element.hash != part->element.hash) {
		s->element = (struct sequence){0};
		s->name[0] = 0;
	}
	s->whole = joined(s->whole, repeated(part->whole, count));
	s->matches_any |= part->matches_any;
}

/* find_signature takes a valid datatype. All constructors but that of structs only repeat one older type. */
static struct type_signature find_signature(word type, int depth)
{
	enum { MAX_DEPTH = 64 };
	int64_t size = type_size(type);
	struct type_signature s = {.whole = empty_sequence};
	if (size <= 0)
		return s;
	struct envelope e = envelope_of(type);
	if (!e.types || depth == MAX_DEPTH || (e.types > 1 && !e.integers && !e.large_counts))
		return basic_signature(type, size);
	int *integers = allocate(e.integers * sizeof(int));
	int64_t *addresses = allocate(e.addresses * sizeof(int64_t)), *counts = allocate(e.large_counts * sizeof(int64_t));
	void *types = allocate(e.types * sizeof(word));
	if (lib.Type_get_contents_c)
		lib.Type_get_contents_c(type, e.integers, e.addresses, e.large_counts, e.types,
					integers, addresses, counts, types);
	else
		lib.Type_get_contents(type, (int)e.integers, (int)e.addresses, (int)e.types, integers, addresses, types);
	for (int i = 0; i < e.types; i++) {
		word old = handle_at((word)types, i);
		struct type_signature part = find_signature(old, depth + 1);
		if (e.types > 1)
			add_part(&s, &part, e.large_counts ? counts[1 + i] : integers[1 + i]);
		else if (part.whole.bytes)
			add_part(&s, &part, size / part.whole.bytes);
		if (envelope_of(old).types)
			lib.Type_free(&old);
	}
	free(integers), free(addresses), free(counts), free(types);
	s.matches_any |= s.whole.bytes != size;
	s.whole.bytes = size;
	return s;
}

/* A datatype is what is known about a handle, until that is freed. */
struct datatype {
	struct node node;
	struct type_signature signature;
	int64_t extent, first_byte, span; /* span is its true extent */
	int is_derived;
};

static struct table datatypes;

/* datatype_of returns NULL for a handle that is plainly invalid. */
static const struct datatype *datatype_of(word argument)
{
	word type = handle(argument);
	int64_t lower_bound;
	struct datatype *d = find(&datatypes, type, 0);
	if (d || type_size(type) < 0)
		return d;
	d = allocate(sizeof *d);
	d->signature = find_signature(type, 0);
	d->is_derived = envelope_of(type).types > 0;
	lib.Type_get_extent_x(type, &lower_bound, &d->extent);
	lib.Type_get_true_extent_x(type, &d->first_byte, &d->span);
	insert(&datatypes, &d->node, type);
	return d;
}

static void forget_datatype(word type)
{
	struct datatype *d = find(&datatypes, type, 0);
	if (d)
		take_out(&datatypes, &d->node);
	free(d);
}

/* A block is some data, as another rank is told of them. */
struct block {
	struct party party; /* with their size and the name of their type */
	uint64_t hash;      /* of their signature; 0 if they match any */
};

static struct block block_of(struct party party, const struct type_signature *s, int64_t count)
{
	struct sequence all = repeated(s->whole, count);
	party.bytes = all.bytes;
	memcpy(party.datatype, s->name, NAME_BYTES);
	return (struct block){party, s->matches_any ? 0 : all.hash};
}

static inline int types_differ(uint64_t a, uint64_t b) { return a && b && a != b; }

/* hash_of_start returns the hash of the first bytes of a buffer whose elements have a signature, or 0 if that cannot be
 * told. A receive may have room for more than was sent. */
static uint64_t hash_of_start(const struct type_signature *s, int64_t bytes)
{
	if (s->matches_any || !s->whole.bytes)
		return 0;
	if (bytes % s->whole.bytes == 0)
		return repeated(s->whole, bytes / s->whole.bytes).hash;
	return s->element.bytes ? repeated(s->element, (bytes + s->element.bytes - 1) / s->element.bytes).hash : 0;
}
