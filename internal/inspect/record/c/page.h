/* The page that a rank shares with its agent. page.go mirrors it, field by field. */

enum { PAGE_FORMAT = 2, THREADS = 64, HELPERS = 32, RECENT = 16, PROBES = 4, COMMS = 2048, RUNS = 32, MARKS = 40, POSTS = 8192, CHANNELS = 16384, BUCKETS = 8 };
enum { ANY = -1, NOBODY = -2 };
enum stage { STARTING = 1, RUNNING, FINALIZING, FINALIZED };
enum stop { NOT_STOPPED, BY_SESSION, BY_SIGNAL, BY_STACK_SWITCH, BY_BYPASS }; /* why recording has stopped */
enum state { UNUSED, IDLE, ACTIVE, CANCELLED };

/* A peer is a place in its communicator. In an intercommunicator one group's places follow the other's. */
struct call {
	uint16_t op;   /* the line of calls.h, from 0 */
	uint16_t comm; /* its slot, or 0 if it is not known */
	int32_t dest, tag, source, wanted;
	int32_t root;
	int64_t bytes;   /* -1 if unknown */
	uint64_t number; /* of a collective on its communicator, or of a send on its channel */
	uint64_t order;  /* the page's steps when it began */
	uint64_t caller;
};

struct thread {
	int32_t tid;
	uint32_t inside;    /* it is in calls[count % RECENT] */
	uint32_t strangers; /* it waits for requests that are not on record, too */
	uint32_t probed;
	uint64_t count;     /* of the calls that have returned */
	uint64_t polls;     /* that have found nothing, since the page's steps were polled_at */
	uint64_t polled_at;
	uint64_t frame;   /* an address on its stack, within the frames of the wrapper that it is in */
	struct call poll; /* only its op and caller */
	struct call probes[PROBES], calls[RECENT];
};

/* A post is a request. */
struct post {
	struct call call;
	uint32_t state;
	uint32_t waiter;    /* a thread, from 1 */
	uint64_t waited_at; /* the page's steps at the time */
};

/* A run is collectives that are alike and follow each other. */
struct run {
	uint64_t from;
	int64_t bytes;
	uint64_t caller;
	int32_t root;
	uint32_t op;
};

/* Windows and files are kept as communicators. */
struct comm {
	uint64_t id; /* the same on all members */
	uint32_t made_by;
	int32_t size, place;
	int32_t split;  /* the size of an intercommunicator's first group, or 0 */
	uint16_t lossy;      /* its channels may have missed a message */
	uint16_t miscounted; /* its count of collectives may differ from the library's */
	uint32_t hash;
	uint64_t count, run_count;
	uint32_t marks[MARKS]; /* the hash after 1, 2, 4, 8 ... collectives */
	struct run runs[RUNS];
};

/* Sums of tags do not grow with the number of tags. Yet the difference between
 * a sender's and a receiver's gives the tag of what has not been received. */
struct tally {
	uint64_t count, sum, squares;
};

/* A channel is the messages to and from one peer whose tags are bucket, modulo BUCKETS. */
struct channel {
	uint16_t comm, bucket;
	int32_t peer;
	struct tally sent, received;
};

struct header {
	uint32_t format, stage;
	uint64_t steps; /* rises with all but a poll that finds nothing */
	uint64_t polls;
	int32_t pid, size;
	uint32_t multiple; /* the thread level is MPI_THREAD_MULTIPLE */
	uint32_t lossy;    /* a message may have been missed, on any communicator */
	uint32_t threads, comms, posts, channels; /* the slots that have been used */
	uint32_t stopped;         /* an enum stop */
	uint32_t callbacks;       /* the program has given the library a function of its own */
	uint32_t alone;           /* the process had one thread when it called MPI_Init */
	int32_t helpers[HELPERS]; /* the threads that have appeared during MPI_Init */
	int32_t finalizer;        /* the thread that has called MPI_Finalize */
	uint32_t cleaned_up;      /* and has come past the last clean-up function of the program's */
	uint32_t padding;
	uint64_t final_caller, final_frame; /* as a thread has them for other calls */
	char library[256];
};

struct page {
	struct header head;
	struct thread threads[THREADS];
	struct comm comms[COMMS];
	struct post posts[POSTS];
	struct channel channels[CHANNELS];
};
