/* Serves the calls that get no record of their own: those made within another call, those of a thread that has no
 * slot, and those that never wait. */

/* mark_requests marks as lossy the communicators of the requests that the call may start, complete or cancel. */
static void mark_requests(const struct invocation *in)
{
	for (int i = 0; ARG(requests) && i < (HAS(request_count) ? INT(request_count) : 1); i++) {
		int slot = look_up(request_map, handle_at(ARG(requests), i))->slot;
		page->comms[page->requests[slot].call.comm].lossy = 1;
	}
}

/* mark_incomplete marks the counts that the call should have been part of. outer is the recorded call that it is made
 * in, or NULL. */
static void mark_incomplete(const struct invocation *in, const struct call *outer)
{
	enum role role = in->signature->role;
	const struct signature *outer_signature = &signatures[this_thread.id / FORM_COUNT];
	int slot = find_comm(comm_key_of(in));
	/* An attribute's delete function may use the communicator that is being freed, which the map no longer has. */
	if (!slot && outer && outer_signature->role == ROLE_FREE_COMM)
		slot = outer->comm;
	/* The library may make a collective, or MPI_Sendrecv_replace, out of other calls on the same communicator. Those
	 * spoil nothing, since the outer call has been counted. */
	int is_part = outer && outer->comm == slot;
	if (is_collective(role))
		page->comms[slot].miscounted |= !(is_part && is_collective(outer_signature->role));
	else if (HAS(dest) || HAS(source))
		page->comms[slot].lossy |=
			!(is_part && outer_signature->position[P_dest] && outer_signature->position[P_source]);
	else if (is_epoch_call(role))
		page->comms[slot].lossy = 1;
	else if (HAS(requests))
		mark_requests(in);
	note_untracked_result(in);
}

/* forward_unrecorded passes on a call that should have had a record, and marks the counts that now lack it. */
static RARE int forward_unrecorded(const struct invocation *in)
{
	if (lock()) {
		page->head.steps += !IS_POLL;
		mark_incomplete(in, this_thread.sentinel && this_thread.slot ? current_call(this_thread.slot) : NULL);
		if (HAS(freed_comm) || HAS(closed_file))
			forget_comm(comm_key_of(in));
		unlock();
	}
	return forward_with_barrier(in);
}

/* free_type drops what is cached by handle, both before and after the call, since another thread may fill a cache
 * while the call is under way. */
static int free_type(const struct invocation *in)
{
	drop_caches();
	int error = forward(in);
	drop_caches();
	return error;
}

/* set_name keeps the name that the program gives to a communicator or a window, once the library has accepted it. */
static int set_name(const struct invocation *in)
{
	int error = forward(in);
	const char *name = (const char *)ARG(name);
	if (error || !name || !lock())
		return error;
	char *kept = (char *)page->comms[find_comm(comm_key(handle(ARG(comm)), 0))].name;
	for (int i = 0; i < NAME_BYTES; i++)
		kept[i] = *name ? *name++ : 0;
	unlock();
	return 0;
}

/* register_callback notes that the program's own code may run within MPI calls, and so may leave one by an exception.
 * MPI's predefined error handlers do not count. */
static int register_callback(const struct invocation *in)
{
	word handler = handle(ARG(errhandler));
	int is_predefined = HAS(errhandler) && (handler == mpi.errors_are_fatal || handler == mpi.errors_return);
	if (!is_predefined && lock()) {
		page->head.callbacks = 1;
		unlock();
	}
	return forward(in);
}
