/* Notes the locks on windows that the rank has asked for. They only explain a wait, and no proof rests on them. */

/* note_lock does nothing if the table is full. It needs the lock. */
static void note_lock(struct window_lock wanted)
{
	for (int i = 0; i < MAX_LOCKS; i++)
		if (!page->locks[i].comm) {
			page->locks[i] = wanted;
			return;
		}
}

/* forget_lock needs the lock. */
static void forget_lock(struct window_lock released)
{
	for (int i = 0; i < MAX_LOCKS; i++)
		if (page->locks[i].comm == released.comm && page->locks[i].target == released.target) {
			page->locks[i].comm = 0;
			return;
		}
}

/* record_lock serves the calls that lock and unlock a window. */
static int record_lock(struct invocation *in, struct thread *t, struct call *call)
{
	if (!lock())
		return forward(in);
	struct window_lock entry = {
		.comm = find_comm(comm_key_of(in)),
		.exclusive = HAS(lock_type) && INT(lock_type) == mpi.lock_exclusive,
		.target = !HAS(target) ? WILDCARD : INT(target) < 0 ? NOBODY : INT(target),
		.place = place_of(call),
	};
	int locks = in->signature->role == ROLE_LOCK;
	if (locks)
		note_lock(entry);
	unlock();
	int error = record_generic(in, t, call);
	if ((!locks || error) && lock()) {
		forget_lock(entry);
		unlock();
	}
	return error;
}
