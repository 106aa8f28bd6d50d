/* Which call each thread is in. */

/* take_thread_slot reports whether the thread has a slot in the page. It reuses that of a thread which has ended. */
static inline int take_thread_slot(void)
{
	if (me.slot || me.has_no_slot || !lock())
		return me.slot != NULL;
	int saved = errno;
	for (uint32_t i = 0; i < page->head.threads && !me.slot; i++)
		if (!page->threads[i].inside && syscall(SYS_tgkill, page->head.pid, page->threads[i].tid, 0) && errno == ESRCH)
			me.slot = &page->threads[i];
	if (!me.slot && page->head.threads < THREADS)
		me.slot = &page->threads[page->head.threads++];
	if (me.slot)
		*me.slot = (struct thread){.tid = syscall(SYS_gettid)};
	me.has_no_slot = !me.slot;
	errno = saved;
	unlock();
	if (me.slot != page->threads) /* some programs call MPI from threads without having asked for that */
		STORE(concurrent, 1);
	return me.slot != NULL;
}

static inline struct call *current_call(struct thread *t) { return &t->calls[t->count % RECENT]; }

static inline struct call *next_call(const struct invocation *in, struct thread *t)
{
	*current_call(t) = (struct call){
		.op = in->shape->op, .dest = NOBODY, .source = NOBODY, .root = NOBODY, .bytes = -1, .caller = in->caller,
	};
	return current_call(t);
}

/* begin and end bracket a call that may block. They need the lock. */
INLINE void begin(struct thread *t, struct call *call)
{
	call->order = ++page->head.steps;
	t->strangers = 0;
	t->frame = (word)me.guard;
	publish();
	t->inside = 1;
}

INLINE void end(struct thread *t)
{
	t->inside = t->strangers = 0;
	t->count++;
	page->head.steps++;
}

/*
 * An exception or a longjmp, most often from an error handler, leaves a call
 * without its wrapper's knowing. So a wrapper keeps a guard word in its frame.
 * The thread's next call is within that call only if it comes from deeper on
 * the stack and the word is unchanged. Where both hold by chance, the call goes
 * unrecorded, which loses proofs and harms nothing.
 */
enum { GUARD = 0x72616e6b };

static inline void enter_call(volatile uint32_t *guard, int id)
{
	*guard = GUARD;
	me.id = id;
	me.guard = guard;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

INLINE void leave_call(volatile uint32_t *guard)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (me.guard != guard && LOAD(recording)) /* the call was taken to have been left, and has returned after all */
		stop_recording(BY_STACK_SWITCH);
	me.guard = NULL;
}

/* is_guard_intact has the kernel compare the word, since a coroutine's stack may have been unmapped. No thread is woken. */
static int is_guard_intact(void)
{
	enum { FUTEX_CMP_REQUEUE_PRIVATE = 4 | 128 };
	int saved = errno;
	int intact = syscall(SYS_futex, me.guard, FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, me.guard, (long)GUARD) >= 0;
	errno = saved;
	return intact;
}

/* abandon_call closes the record of a call that will not return. How much of it has taken effect is not known. */
static void abandon_call(void)
{
	me.guard = NULL;
	if (!me.slot || !lock())
		return;
	const struct call *call = current_call(me.slot);
	enum role role = shapes[me.id / FORMS].role;
	if (role >= START && role <= RELEASE)
		page->head.lossy = 1;
	else
		page->comms[call->comm].lossy = 1;
	page->comms[call->comm].miscounted |= is_collective(role);
	end(me.slot);
	unlock();
}

/* is_nested reports whether a call is made within a recorded one: by the library, or by a function of the program's. */
static inline int is_nested(const struct invocation *in)
{
	if (me.guard && (in->caller_stack > (word)me.guard || !is_guard_intact()))
		abandon_call();
	return me.guard != NULL;
}

/* is_other_form reports whether a nested call is just the library's way to make the outer one, as from MPI_x to PMPI_x. */
static inline int is_other_form(const struct invocation *in)
{
	/* A delete function may free a further communicator. To take note of one twice does no harm. */
	return in->id != me.id && in->id / FORMS == me.id / FORMS && in->shape->role != FREE;
}
