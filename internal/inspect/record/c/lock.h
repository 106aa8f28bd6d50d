/* The recorder's state, and the spin lock that guards the page and the private tables. */

static struct page *page; /* NULL until MPI_Init */
static int recording;     /* 1 from the return of MPI_Init until that of MPI_Finalize, or until stop_recording */
static int concurrent;    /* threads may call MPI at once, so the lock is needed */
static char locked;

/* The fast paths use only what was cached under the present value of this. It changes when the recording stops, when a
 * second thread calls MPI, and when a handle is freed, since MPI may then reuse that. It is never 0. */
static uint64_t cache_version = 1;

static inline void drop_caches(void) { __atomic_add_fetch(&cache_version, 1, __ATOMIC_SEQ_CST); }

/* This stands in place of a call's id while the first thread to have called MPI is outside the recorder. So one
 * comparison tells a fast path that the thread has the first slot, is in no call and holds no lock. */
enum { MAY_REPEAT = -1 };

/* This is all the thread-local storage that the recorder takes. It must stay small, because every thread of every
 * process of a job gets a copy. */
static __thread struct {
	struct thread *slot;         /* the thread's slot in the page, or NULL */
	volatile uint32_t *sentinel; /* a word in the frame of the recorded call that the thread is in, or NULL */
	word freeing;                /* the communicator that the thread is freeing, for barriers.h */
	int id;                      /* the id of that recorded call, or else perhaps MAY_REPEAT */
	uint8_t has_no_slot;         /* the page was full when the thread asked for a slot */
	volatile uint8_t in_lock;    /* the thread holds the lock, or waits for it */
} this_thread __attribute__((tls_model("initial-exec")));

/* end_recording is the only way to turn recording off, since the fast paths look at the version and not at that flag. */
static inline void end_recording(void)
{
	STORE(recording, 0);
	drop_caches();
}

/* stop_recording cannot be undone. The agent then treats the rank as one without a record, and gives the reason. */
static void stop_recording(enum stop_reason reason)
{
	end_recording();
	if (page)
		STORE(page->head.stopped, reason);
}

/* wait_for_lock reports whether it has taken the lock. It stops the recording after a second or more, because a signal
 * handler that never returns may have interrupted the holder. */
static RARE int wait_for_lock(void)
{
	enum { MAX_TRIES = 1 << 22 };
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		if (!LOAD(recording))
			return 0;
		sched_yield();
		if (!__atomic_test_and_set(&locked, __ATOMIC_ACQUIRE))
			return 1;
	}
	stop_recording(STOP_SIGNAL);
	return 0;
}

/* lock reports whether it has taken the lock, which it does only while calls are recorded. If it has not, the caller
 * must leave the tables alone, and still pass its call on. */
static inline __attribute__((warn_unused_result)) int lock(void)
{
	if (!LOAD(recording))
		return 0;
	this_thread.in_lock = 1;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (!LOAD(concurrent) || !__atomic_test_and_set(&locked, __ATOMIC_ACQUIRE) || wait_for_lock())
		return 1;
	this_thread.in_lock = 0;
	return 0;
}

static inline void unlock(void)
{
	__atomic_clear(&locked, __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	this_thread.in_lock = 0;
}

/* version_to_cache returns the version under which a fast path may repeat a call, or 0 if none may. */
static inline uint64_t version_to_cache(void)
{
	uint64_t version = __atomic_load_n(&cache_version, __ATOMIC_ACQUIRE);
	return LOAD(recording) && !LOAD(concurrent) ? version : 0;
}

/* publish makes the agent, which reads without the lock, see the earlier writes before the later ones. */
static inline void publish(void) { __atomic_thread_fence(__ATOMIC_RELEASE); }
