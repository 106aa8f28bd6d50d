/* Whether calls are recorded, and the lock on the page and the tables. */

static struct page *page; /* NULL until MPI_Init */
static int recording;     /* from the return of MPI_Init until that of MPI_Finalize, unless it is stopped */
static int concurrent;    /* threads may call MPI at once, so the lock is needed */
static char locked;

/* This is all the thread-local storage that the recorder takes. Every thread of every process pays for it. */
static __thread struct {
	struct thread *slot;
	volatile uint32_t *guard; /* a word in the frame of the recorded call that the thread is in, or NULL */
	word freeing;             /* the communicator that it is freeing, for barriers.h */
	uint16_t id;              /* of the recorded call */
	uint8_t has_no_slot;      /* the page was full when it asked for one */
	volatile uint8_t locking; /* it holds the lock, or waits for it */
} me __attribute__((tls_model("initial-exec")));

/* stop_recording is for good. The agent then treats the rank as one without a record, and gives the reason. */
static void stop_recording(enum stop reason)
{
	STORE(recording, 0);
	if (page)
		STORE(page->head.stopped, reason);
}

/* wait_for_lock gives up after a second or more: the holder may have been left by a signal handler that never returns. */
static RARE int wait_for_lock(void)
{
	enum { MOST_TRIES = 1 << 22 };
	for (int tries = 0; tries < MOST_TRIES; tries++) {
		if (!LOAD(recording))
			return 0;
		sched_yield();
		if (!__atomic_test_and_set(&locked, __ATOMIC_ACQUIRE))
			return 1;
	}
	stop_recording(BY_SIGNAL);
	return 0;
}

/* lock fails once recording has stopped. The caller must then leave the tables alone, and still pass its call on. */
static inline __attribute__((warn_unused_result)) int lock(void)
{
	if (!LOAD(recording))
		return 0;
	me.locking = 1;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (!LOAD(concurrent) || !__atomic_test_and_set(&locked, __ATOMIC_ACQUIRE) || wait_for_lock())
		return 1;
	me.locking = 0;
	return 0;
}

static inline void unlock(void)
{
	__atomic_clear(&locked, __ATOMIC_RELEASE);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	me.locking = 0;
}

/* The agent reads while the rank writes. What was written before this is seen first. */
static inline void publish(void) { __atomic_thread_fence(__ATOMIC_RELEASE); }
