/* Follows communicators, and those other objects that the user's own code makes, until they are freed. */

enum object_kind {
	NO_OBJECT, COMM_OBJECT, WINDOW_OBJECT, FILE_OBJECT, TYPE_OBJECT, GROUP_OBJECT, OPERATOR_OBJECT, OBJECT_KINDS
};

struct followed {
	struct node node;
	enum object_kind kind;
	word place; /* of the call that has made it; 0 if it is not the user's to free */
	int op;

	/* The rest is for a communicator. */
	uint64_t id;      /* the same on all members */
	int rank, peers;  /* peers is the size of the group that its messages go to */
	int *world_ranks; /* NULL if the checks may send nothing about it */
	uint64_t collectives;
	int skips_agreements;
};

static struct table objects;

/* A reference is a pointer to a handle, as a call has it for an object that it makes or frees. */
struct reference {
	enum object_kind kind;
	word pointer;
};

static struct reference made_by(const struct invocation *in)
{
	return GIVES(new_window)     ? (struct reference){WINDOW_OBJECT, GIVEN(new_window)}
	       : GIVES(new_type)     ? (struct reference){TYPE_OBJECT, GIVEN(new_type)}
	       : GIVES(new_group)    ? (struct reference){GROUP_OBJECT, GIVEN(new_group)}
	       : GIVES(new_operator) ? (struct reference){OPERATOR_OBJECT, GIVEN(new_operator)}
	       : HAS(new_file)       ? (struct reference){FILE_OBJECT, ARG(new_file)}
	       : HAS(new_comm)       ? (struct reference){COMM_OBJECT, ARG(new_comm)}
	       : HAS(duplicate)      ? (struct reference){COMM_OBJECT, ARG(duplicate)}
				     : (struct reference){NO_OBJECT};
}

static struct reference freed_by(const struct invocation *in)
{
	return GIVES(freed_window)     ? (struct reference){WINDOW_OBJECT, GIVEN(freed_window)}
	       : GIVES(freed_type)     ? (struct reference){TYPE_OBJECT, GIVEN(freed_type)}
	       : GIVES(freed_group)    ? (struct reference){GROUP_OBJECT, GIVEN(freed_group)}
	       : GIVES(freed_operator) ? (struct reference){OPERATOR_OBJECT, GIVEN(freed_operator)}
	       : HAS(closed_file)      ? (struct reference){FILE_OBJECT, ARG(closed_file)}
	       : HAS(freed_comm)       ? (struct reference){COMM_OBJECT, ARG(freed_comm)}
				       : (struct reference){NO_OBJECT};
}

/* A file is a pointer in every library. */
static word handle_of(struct reference r)
{
	return r.kind == FILE_OBJECT ? *(word *)r.pointer : handle_at(r.pointer, 0);
}

static word key_of(enum object_kind kind, word handle) { return handle * OBJECT_KINDS + kind; }

/* checked_comm returns the communicator of a call, or NULL if that was made where the checks have not seen it. The
 * record lasts until the program frees the communicator. It needs the lock. */
static struct followed *checked_comm(word argument) { return find(&objects, key_of(COMM_OBJECT, handle(argument)), 0); }

static int is_peer(const struct followed *comm, int rank) { return rank >= 0 && rank < comm->peers; }

/* comm_with_id returns the handle of a communicator, or 0 if that has been freed. It needs the lock. */
static word comm_with_id(uint64_t id)
{
	FOR_EACH_IN_TABLE(struct followed, o, objects)
		if (o->kind == COMM_OBJECT && o->id == id)
			return o->node.key / OBJECT_KINDS;
	return 0;
}

static struct followed *add_object(enum object_kind kind, word handle, struct followed model)
{
	struct followed *o = allocate(sizeof *o);
	*o = model;
	o->kind = kind;
	enter();
	insert(&objects, &o->node, key_of(kind, handle));
	leave();
	return o;
}

static struct followed *add_checked_comm(word comm, uint64_t id, int *world_ranks)
{
	struct followed model = {.id = id, .world_ranks = world_ranks};
	int is_inter = 0;
	mpi.Comm_rank(comm, &model.rank);
	mpi.Comm_test_inter(comm, &is_inter);
	(is_inter ? lib.Comm_remote_size : mpi.Comm_size)(comm, &model.peers);
	return add_object(COMM_OBJECT, comm, model);
}

/* add_new_comm has the first member choose an id. All members have just left the call that has made it. */
static struct followed *add_new_comm(word comm)
{
	static uint64_t made;
	int *world_ranks = world_ranks_of(comm);
	uint64_t id = mix(mix(WORLD_SLOT, strict.rank), __atomic_add_fetch(&made, 1, __ATOMIC_RELAXED));
	if (world_ranks)
		lib.Bcast(&id, (int)sizeof id, lib.byte, 0, comm);
	return add_checked_comm(comm, id, world_ranks);
}

/* add_pending_duplicate serves MPI_Comm_idup, whose result cannot be used yet. */
static struct followed *add_pending_duplicate(word comm, const struct followed *parent)
{
	struct followed model = {.id = mix(parent->id, parent->collectives), .rank = parent->rank, .peers = parent->peers};
	if (parent->world_ranks) {
		model.world_ranks = allocate(parent->peers * sizeof(int));
		memcpy(model.world_ranks, parent->world_ranks, parent->peers * sizeof(int));
	}
	return add_object(COMM_OBJECT, comm, model);
}

/* note_new_object follows what a call has made, if anything. parent is the communicator of the call, or NULL. */
static void note_new_object(const struct invocation *in, const struct followed *parent)
{
	struct reference made = made_by(in);
	if (made.kind == NO_OBJECT || (HAS(request) && !parent))
		return;
	word handle = handle_of(made), place = place_of_call(in);
	int members = 1, is_own = is_users(place);
	struct followed *o = NULL;
	if (made.kind == GROUP_OBJECT) /* MPI_GROUP_EMPTY need not be freed. */
		mpi.Group_size(handle, &members);
	if (made.kind != COMM_OBJECT && is_own && members)
		o = add_object(made.kind, handle, (struct followed){0});
	else if (made.kind == COMM_OBJECT && handle != mpi.comm_null)
		o = HAS(request) ? add_pending_duplicate(handle, parent) : add_new_comm(handle);
	/* mpi4py keeps duplicates for itself, which go when their parent does. */
	int may_be_hidden = place >> 63 && in->signature->op == OP_Comm_dup && parent && parent->place;
	if (o && is_own && !may_be_hidden) {
		o->op = in->signature->op;
		o->place = place;
	}
}

/* follow_objects serves a call that makes or frees an object, and waits for no check. */
static int follow_objects(const struct invocation *in)
{
	struct reference freed = freed_by(in);
	word handle = freed.pointer ? handle_of(freed) : 0, key = key_of(freed.kind, handle);
	enter();
	struct followed *o = find(&objects, key, 0);
	uint64_t serial = o ? o->node.serial : 0;
	if (freed.kind == TYPE_OBJECT)
		forget_datatype(handle);
	leave();

	int error = call_library(in);

	if (error)
		return error;
	enter();
	if (serial && (o = find(&objects, key, serial))) {
		take_out(&objects, &o->node);
		free(o->world_ranks);
		free(o);
	}
	leave();
	note_new_object(in, NULL);
	return 0;
}

static void report_leaks(void)
{
	enter();
	FOR_EACH_IN_TABLE(struct followed, o, objects)
		if (o->place) {
			struct party maker = party_at(o->place, o->op);
			report(NEVER_FREED, &maker, NULL);
		}
	leave();
}
