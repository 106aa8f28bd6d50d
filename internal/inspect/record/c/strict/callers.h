/* Tells whose code has made a call. These functions take the loader's lock, so the checks' own must not be held. */

enum owner { OWNER_PROGRAM = 1, OWNER_LIBRARY, OWNER_MPI };

struct owner_search {
	word address;
	int visited;
	enum owner owner;
};

/* Open MPI's components are files of their own. */
static int is_part_of_mpi(const struct object *o, const char *path)
{
	const char *name = path;
	for (; *path; path++)
		if (*path == '/')
			name = path + 1;
	return o->base == mpi.object.base || segment_at(o, (word)is_part_of_mpi) || starts_with(name, "mca_") ||
	       starts_with(name, "libmca_");
}

static int visit_owner(struct dl_phdr_info *info, size_t size, void *state)
{
	struct owner_search *s = state;
	struct object o;
	(void)size;
	read_object(info, &o);
	s->visited++;
	if (!segment_at(&o, s->address))
		return 0;
	s->owner = s->visited == 1 ? OWNER_PROGRAM : is_part_of_mpi(&o, info->dlpi_name) ? OWNER_MPI : OWNER_LIBRARY;
	return 1;
}

/* owner_of keeps each address with its owner in one word, so that threads need no lock. */
static enum owner owner_of(word address)
{
	static word cache[1 << BUCKET_BITS];
	word *entry = &cache[address * GOLDEN_RATIO >> (64 - BUCKET_BITS)], known = LOAD(*entry);
	if (known >> 2 == address)
		return known & 3;
	struct owner_search s = {.address = address, .owner = OWNER_LIBRARY};
	dl_iterate_phdr(visit_owner, &s);
	STORE(*entry, address << 2 | s.owner);
	return s.owner;
}

/* place_of_call returns what the agent is to look up for a call, now or after the rank has ended. */
static word place_of_call(const struct invocation *in)
{
	word site = site_of(in->caller, in->caller_stack);
	note_python_place(site);
	return site ? site : in->caller;
}

/* is_users reports whether a place may be in the user's own code. The launcher decides that for one in Python. */
static int is_users(word place) { return place >> 63 || owner_of(place) == OWNER_PROGRAM; }
