/* Calls that get no record of their own: those made within another, and those of a thread that has no slot. */

/* mark_requests marks the communicators of the requests that the call may start, complete or cancel. */
static void mark_requests(const struct invocation *in)
{
	for (int i = 0; ARG(requests) && i < (HAS(many) ? INT(many) : 1); i++) {
		int slot = look_up(post_map, handle_at(ARG(requests), i))->slot;
		page->comms[page->posts[slot].call.comm].lossy = 1;
	}
}

/* mark_incomplete marks the counts that the call should have been part of. outer is the call that it is made in, or NULL. */
static void mark_incomplete(const struct invocation *in, const struct call *outer)
{
	enum role role = in->shape->role;
	const struct shape *outer_shape = &shapes[me.id / FORMS];
	int slot = find_comm(subject(in));
	if (!slot && outer && outer_shape->role == FREE) /* an attribute's delete function may use what is being freed */
		slot = outer->comm;
	/* The library may make a collective, or MPI_Sendrecv_replace, out of other calls. Those are counted as the outer one. */
	int is_part = outer && outer->comm == slot;
	if (is_collective(role))
		page->comms[slot].miscounted |= !(is_part && is_collective(outer_shape->role));
	else if (HAS(dest) || HAS(source))
		page->comms[slot].lossy |= !(is_part && outer_shape->at[P_dest] && outer_shape->at[P_source]);
	else if (role >= EXPOSE && role <= END_ACCESS)
		page->comms[slot].lossy = 1;
	else if (HAS(requests))
		mark_requests(in);
	lose_repeats(in);
}

static RARE int pass_unrecorded(const struct invocation *in)
{
	if (lock()) {
		page->head.steps += !POLLS;
		mark_incomplete(in, me.guard && me.slot ? current_call(me.slot) : NULL);
		if (HAS(freed) || HAS(closed))
			forget_comm(subject(in));
		unlock();
	}
	return forward_with_barrier(in);
}

static int free_type(const struct invocation *in)
{
	__atomic_add_fetch(&things_freed, 1, __ATOMIC_RELAXED);
	int error = forward(in);
	__atomic_add_fetch(&things_freed, 1, __ATOMIC_RELAXED);
	return error;
}

/* register_callback notes that code of the program's may run within MPI calls, and so may leave one by an exception. */
static int register_callback(const struct invocation *in)
{
	word handler = handle(ARG(handler));
	int is_predefined = HAS(handler) && (handler == mpi.errors_are_fatal || handler == mpi.errors_return);
	if (!is_predefined && lock()) {
		page->head.callbacks = 1;
		unlock();
	}
	return forward(in);
}
