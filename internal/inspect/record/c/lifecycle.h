/* Serves MPI_Init, which starts the recording, and MPI_Session_init and MPI_Finalize, which end it. */

enum { MAX_LISTED_THREADS = 1024 };

/* list_threads fills tids with the ids of the process's threads, and returns their number. */
static int list_threads(int32_t *tids)
{
	int n = 0;
	DIR *tasks = opendir("/proc/self/task");
	for (struct dirent *task; tasks && n < MAX_LISTED_THREADS && (task = readdir(tasks));) {
		const char *name = task->d_name;
		tids[n] = read_number(&name);
		n += tids[n] != 0; /* The entries "." and ".." read as 0, and are dropped. */
	}
	if (tasks)
		closedir(tasks);
	return n;
}

/* note_init_threads notes the threads that have appeared during MPI_Init, which may be the library's own. It notes none
 * if the earlier list was cut short. */
static void note_init_threads(const int32_t *before, int count)
{
	static int32_t after[MAX_LISTED_THREADS];
	int noted = 0;
	page->head.single_threaded = count == 1;
	for (int i = count < MAX_LISTED_THREADS ? list_threads(after) : 0; i-- > 0 && noted < MAX_INIT_THREADS;) {
		int j = 0;
		while (j < count && before[j] != after[i])
			j++;
		if (j == count)
			page->head.init_threads[noted++] = after[i];
	}
}

static void note_library(void)
{
	static char version[8192]; /* the longest that any ABI allows */
	int length;
	if (!mpi.Get_library_version(version, &length))
		memcpy(page->head.library, version, sizeof page->head.library - 1);
}

/*
 * end_of_clean_up is the delete function of an attribute that tells when the program can start no further call.
 *
 * MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the newest first, and their delete functions may
 * still communicate. MPICH then does the same for MPI_COMM_WORLD. The recorder's attribute is the oldest on the last of
 * these communicators, so it is deleted after all of the program's.
 */
static int end_of_clean_up(word comm, int key, void *value, void *extra)
{
	(void)comm, (void)key, (void)value, (void)extra;
	STORE(syncing, 0);
	if (lock()) {
		page->head.cleaned_up = 1;
		page->head.steps++;
		unlock();
	}
	finish_checks();
	return 0;
}

static void watch_clean_up(void)
{
	int key;
	if (!mpi.Comm_create_keyval(copy_nothing, end_of_clean_up, &key, NULL))
		mpi.Comm_set_attr(mpi.abi == MPICH ? mpi.world : mpi.self, key, NULL);
}

/* start_recording describes the world that the call op has made, and turns the recording on unless it was stopped. */
static void start_recording(uint32_t op)
{
	struct comm world = {.id = WORLD_SLOT, .made_by = op}, self = {.made_by = op, .size = 1};
	int level = 0;
	if (mpi.Comm_size(mpi.world, &world.size) || mpi.Comm_rank(mpi.world, &world.rank) || mpi.Query_thread(&level))
		return;
	self.id = mix(0, world.rank + 1);
	add_comm(comm_key(mpi.world, 0), &world);
	add_comm(comm_key(mpi.self, 0), &self);
	page->head.size = world.size;
	page->head.thread_multiple = level > mpi.serialized;
	note_library();
	page->head.stage = STAGE_RUNNING;
	STORE(concurrent, page->head.thread_multiple);
	STORE(recording, !LOAD(page->head.stopped));
}

/* initialize serves the first MPI_Init or MPI_Init_thread, and only passes on any later or nested one. The page is made
 * before the library is called, so that the agent can see a rank that is stuck in MPI_Init. */
static int initialize(struct invocation *in)
{
	static int32_t threads[MAX_LISTED_THREADS];
	static char entered;
	if (__atomic_test_and_set(&entered, __ATOMIC_ACQ_REL))
		return forward(in);
	int saved = errno;
	set_up_page();
	if (mpi.bypassed)
		stop_recording(STOP_BYPASS);
	if (!page) {
		errno = saved;
		return forward(in);
	}
	watch_script_end(in->caller);
	int count = list_threads(threads);
	struct thread *t = this_thread.slot = &page->threads[page->head.thread_slots++];
	t->tid = syscall(SYS_gettid);
	begin_call(t, new_call(in, t));
	errno = saved;

	int error = forward(in);

	saved = errno;
	end_call(t);
	if (!error) {
		notices.pid = page->head.pid; /* The program may have forked since it was loaded. */
		STORE(notices.is_in_mpi, *notices.setting != 0);
		note_init_threads(threads, count);
		find_constants();
		watch_clean_up();
		start_barriers();
		start_checks();
		start_recording(in->signature->op);
	}
	errno = saved;
	return error;
}

/* open_session stops the recording, because a session has communicators that no recorded call has made, and a thread
 * level of its own. It still makes a page, from which the agent learns that reason. */
static int open_session(const struct invocation *in)
{
	int saved = errno;
	set_up_page();
	stop_recording(STOP_SESSION);
	errno = saved;
	return forward(in);
}

/* finalize serves MPI_Finalize. It notes the call in the header and sets no sentinel, so that the calls of the
 * program's clean-up functions, which run within it, are recorded like any others. */
static int finalize(struct invocation *in)
{
	STORE(notices.is_in_mpi, 0);
	if (this_thread.sentinel)
		abandon_call();
	if (take_thread_slot() && lock()) {
		/* The stage is a later one if the library's MPI_Finalize has called PMPI_Finalize. */
		if (page->head.stage == STAGE_RUNNING) {
			new_call(in, this_thread.slot);
			end_call(this_thread.slot);
			page->head.finalizer = this_thread.slot->tid;
			page->head.finalize_caller = in->caller;
			page->head.finalize_frame = (word)in;
			page->head.stage = STAGE_FINALIZING;
		}
		unlock();
	}

	int error = forward(in);

	if (!error && lock()) {
		page->head.stage = STAGE_FINALIZED;
		page->head.steps++;
		end_recording();
		unlock();
	}
	return error;
}
