/* Records collectives, and every other call that has no handler of its own. */

/* count_collective gives a collective its number, and adds it to its communicator's runs. If is_compared is set, it
 * also goes into the hash by which members are compared. The hash is saved whenever the number is a power of two, so
 * that members whose counts differ still have hashes of the same calls. This needs the lock. */
static void count_collective(struct call *call, int operands, int is_compared)
{
	struct comm *comm = &page->comms[call->comm];
	const struct run *last = &comm->runs[(comm->run_count - 1) % RECENT_RUNS];
	call->number = comm->count + 1;
	if (!comm->run_count || last->op != call->op || last->root != call->root || last->bytes != call->bytes ||
	    last->place != place_of(call) || last->operands != operands) {
		comm->runs[comm->run_count % RECENT_RUNS] =
			(struct run){call->number, call->bytes, place_of(call), call->root, call->op, operands};
		publish();
		comm->run_count++;
		note_python_place(call->site);
	}
	if (is_compared) {
		comm->hash = mix(mix(mix(comm->hash, call->op), call->root), call->bytes);
		comm->operand_hash = mix(comm->operand_hash, operands);
	}
	if (!(call->number & (call->number - 1)) && __builtin_ctzll(call->number) < MAX_MARKS)
		comm->marks[__builtin_ctzll(call->number)] = comm->hash;
	publish();
	comm->count = call->number;
}

/* comm_key_of returns the key of the communicator, the window or the file that a call is made on. */
static uint64_t comm_key_of(const struct invocation *in)
{
	if (HAS(freed_comm))
		return comm_key(ARG(freed_comm) ? handle_at(ARG(freed_comm), 0) : 0, 0);
	if (HAS(closed_file))
		return comm_key(ARG(closed_file) ? *(word *)ARG(closed_file) : 0, 1);
	return HAS(file) ? comm_key(ARG(file), 1) : comm_key(handle(ARG(comm)), 0);
}

/* note_root_and_size fills in what all members must agree on. It leaves both unknown on an intercommunicator, whose
 * groups pass different arguments. */
static void note_root_and_size(const struct invocation *in, struct call *call)
{
	const struct comm *comm = &page->comms[call->comm];
	if (comm->split)
		return;
	if (HAS(root))
		call->root = INT(root);
	int as_root = HAS(root_count) && call->root == comm->rank;
	if (HAS(count))
		call->bytes = as_root ? bytes_of(COUNT(root_count), ARG(root_type)) : bytes_of(COUNT(count), ARG(type));
}

/* operands_of returns what a run notes of a collective's operator and of its kind of numbers. The members of a file may
 * each write what they like. */
static int operands_of(const struct invocation *in, const struct call *call)
{
	if (call->bytes <= 0 || in->signature->role == ROLE_FILE_ALL || !is_collective(in->signature->role))
		return OPERATOR_NONE;
	if (!HAS(operator)) {
		int as_root = HAS(root_count) && call->root == page->comms[call->comm].rank;
		return cached_numbers(handle(as_root ? ARG(root_type) : ARG(type)));
	}
	int operator = operator_of(handle(ARG(operator)));
	int is_arithmetic = operator <= OPERATOR_PROD;
	return operator | (is_arithmetic ? cached_numbers(handle(ARG(type))) : 0);
}

/* record_generic serves a collective, and any call of which the record says only that it is under way. */
static int record_generic(struct invocation *in, struct thread *t, struct call *call)
{
	enum role role = in->signature->role;
	uint64_t key = comm_key_of(in);
	if (!lock())
		return forward_with_barrier(in);
	call->comm = find_comm(key);
	unlock();
	/* This may call the library, so the lock is not held. */
	if (call->comm || !HAS(comm))
		note_root_and_size(in, call);
	int operands = operands_of(in, call);
	if (!lock())
		return forward_with_barrier(in);
	if (call->comm && is_collective(role)) {
		count_collective(call, operands, role != ROLE_FILE_ALL);
		copy_stack(call);
	}
	if (HAS(freed_comm) || HAS(closed_file))
		forget_comm(key);
	/* If two threads make intercommunicators at once, their calls may end in another order on another rank. */
	if (role == ROLE_INTERCOMM && intercomm_calls++)
		serials_are_lost = 1;
	begin_call(t, call);
	unlock();

	int error = forward_with_barrier(in);

	int has_failed = error || has_failed_silently(in, call);
	if (!error && (HAS(duplicate) || HAS(new_comm) || HAS(new_file)))
		track_result(in, call);
	if (!lock())
		return error;
	intercomm_calls -= role == ROLE_INTERCOMM;
	if (!has_failed && HAS(request))
		track_request(in, call);
	/* A collective that fails spoils the count, since the library may have refused it on this rank alone. The
	 * exception is MPI_File_open, which fails on all members. */
	if (has_failed && is_collective(role) && !HAS(new_file) && !page->comms[call->comm].miscounted) {
		page->comms[call->comm].failed_at = call->number;
		page->comms[call->comm].miscounted = 1;
	}
	end_call(t);
	unlock();
	return error;
}
