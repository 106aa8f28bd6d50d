/* Keeps track of the call that each thread is in. */

/* take_thread_slot gives the thread a slot in the page if it has none, and reports whether it has one now. The slot
 * of a thread that has ended is used again. */
static inline int take_thread_slot(void)
{
	if (this_thread.slot || this_thread.has_no_slot || !lock())
		return this_thread.slot != NULL;
	int saved = errno;
	/* Signal 0 is not delivered. It only tests whether the thread exists. */
	for (uint32_t i = 0; i < page->head.thread_slots && !this_thread.slot; i++)
		if (!page->threads[i].in_call && syscall(SYS_tgkill, page->head.pid, page->threads[i].tid, 0) && errno == ESRCH)
			this_thread.slot = &page->threads[i];
	if (!this_thread.slot && page->head.thread_slots < MAX_THREADS)
		this_thread.slot = &page->threads[page->head.thread_slots++];
	if (this_thread.slot)
		*this_thread.slot = (struct thread){.tid = syscall(SYS_gettid)};
	this_thread.has_no_slot = !this_thread.slot;
	errno = saved;
	unlock();
	/* A second thread turns the lock on at any thread level, since some programs do not keep to theirs. */
	if (this_thread.slot != page->threads) {
		STORE(concurrent, 1);
		drop_caches();
	}
	return this_thread.slot != NULL;
}

static inline struct call *current_call(struct thread *t) { return &t->calls[t->call_count % RECENT_CALLS]; }

/* new_call starts the record of a call, with no peers and no size. */
static inline struct call *new_call(const struct invocation *in, struct thread *t)
{
	*current_call(t) = (struct call){
		.op = in->signature->op, .dest = NOBODY, .source = NOBODY, .root = NOBODY, .bytes = -1, .caller = in->caller,
		.site = site_of(in->caller, in->caller_stack),
	};
	return current_call(t);
}

/* begin_call shows the agent that the thread is in a call that may block. It needs the lock. */
INLINE void begin_call_in(struct page *own, struct thread *t, struct call *call, volatile uint32_t *sentinel)
{
	call->order = ++own->head.steps;
	t->frame = (word)sentinel;
	publish();
	t->untracked = 0;
	t->in_call = 1;
}

INLINE void begin_call(struct thread *t, struct call *call) { begin_call_in(page, t, call, this_thread.sentinel); }

/* end_call shows the agent that the thread's call has returned, which is progress. It needs the lock. */
INLINE void end_call(struct thread *t)
{
	t->in_call = t->untracked = 0;
	t->call_count++;
	page->head.steps++;
}

/*
 * An exception or a longjmp, most often from an error handler, can leave a call without returning through its wrapper.
 * To notice that, a wrapper keeps a word with a known value, the sentinel, in its frame. The thread's next call is
 * nested in the first only if it comes from deeper on the stack and the sentinel is unchanged. If both hold by chance,
 * the next call goes unrecorded, which can lose a proof but cannot make a false one.
 */
enum { SENTINEL_VALUE = 0x72616e6b };

static inline void set_sentinel(volatile uint32_t *sentinel, int id)
{
	*sentinel = SENTINEL_VALUE;
	this_thread.sentinel = sentinel;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	this_thread.id = id;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

INLINE void clear_sentinel(volatile uint32_t *sentinel)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	/* If the sentinel is no longer this call's, the call was taken to be abandoned and has returned after all. The
	 * thread has then switched stacks, and its record is wrong. */
	if (!LIKELY(this_thread.sentinel == sentinel) && LOAD(recording))
		stop_recording(STOP_STACK_SWITCH);
	this_thread.sentinel = NULL;
}

/* is_sentinel_intact has the kernel compare the word, because a coroutine's stack may have been unmapped and reading
 * it would then crash. The futex operation fails if the word differs, and here it wakes no thread. */
static int is_sentinel_intact(void)
{
	enum { FUTEX_CMP_REQUEUE_PRIVATE = 4 | 128 };
	int saved = errno;
	int intact = syscall(SYS_futex, this_thread.sentinel, FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, this_thread.sentinel,
			     (long)SENTINEL_VALUE) >= 0;
	errno = saved;
	return intact;
}

/* abandon_call closes the record of a call that will not return. It is not known how much of the call has taken
 * effect, so the counts that it may have changed are marked. */
static void abandon_call(void)
{
	this_thread.sentinel = NULL;
	if (!this_thread.slot || !lock())
		return;
	const struct call *call = current_call(this_thread.slot);
	enum role role = signatures[this_thread.id / FORM_COUNT].role;
	if (is_request_call(role))
		page->head.lossy = 1;
	else
		page->comms[call->comm].lossy = 1;
	page->comms[call->comm].miscounted |= is_collective(role);
	end_call(this_thread.slot);
	unlock();
}

/* is_nested reports whether a call is made within a recorded one, by the library or by a function of the program's.
 * It closes the record of an earlier call that turns out to have been abandoned. */
static inline int is_nested(const struct invocation *in)
{
	if (this_thread.sentinel && (in->caller_stack > (word)this_thread.sentinel || !is_sentinel_intact()))
		abandon_call();
	return this_thread.sentinel != NULL;
}

/* is_other_form reports whether a nested call is only the library's way to make the outer one, as when MPI_x calls
 * PMPI_x. A call that frees a communicator never counts as that, because a delete function may free a further one,
 * and it does no harm to take note of the same one twice. */
static inline int is_other_form(const struct invocation *in)
{
	return in->id != this_thread.id && in->id / FORM_COUNT == this_thread.id / FORM_COUNT &&
	       in->signature->role != ROLE_FREE_COMM;
}
