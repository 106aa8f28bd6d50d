/* MPI_Init, which makes the page and hands it to the agent, and MPI_Finalize. */

static uint64_t read_number(const char **text)
{
	uint64_t n = 0;
	for (; **text >= '0' && **text <= '9'; ++*text)
		n = n * 10 + **text - '0';
	*text += **text == ' ';
	return n;
}

/* hand_over sends the page's descriptor to an abstract socket, with the whole setting, which names the rank. */
static int hand_over(int fd, const char *name, const char *setting)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	size_t length = strcspn(name, " ");
	if (length >= sizeof address.sun_path)
		return 0;
	memcpy(address.sun_path + 1, name, length);
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof fd)];
	} control = {.header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
	memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
	struct iovec text = {(void *)setting, strlen(setting)};
	struct msghdr message = {
		.msg_name = &address, .msg_namelen = offsetof(struct sockaddr_un, sun_path) + 1 + length,
		.msg_iov = &text, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control,
	};
	struct timeval timeout = {.tv_sec = 10};
	int out = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), sent = 0;
	if (out < 0)
		return 0;
	if (!setsockopt(out, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout))
		for (int tries = 0; !sent && tries < 1000 && (!tries || errno == EINTR); tries++) /* a profiler's timer interrupts */
			sent = sendmsg(out, &message, MSG_NOSIGNAL) >= 0;
	close(out);
	return sent;
}

/* open_page uses memory that has no name: it takes no room in /dev/shm, and cannot be left behind. */
static struct page *open_page(void)
{
	enum { CLOSE_ON_EXEC = 1 };
	struct rlimit largest_file;
	const char *setting = getenv("RANKRUN_RECORDER"), *name = setting;
	if (!setting || getrlimit(RLIMIT_FSIZE, &largest_file) || largest_file.rlim_cur < sizeof *page)
		return NULL;
	sync_every = read_number(&name);
	int fd = syscall(SYS_memfd_create, "rankrun-record", CLOSE_ON_EXEC);
	if (fd < 0)
		return NULL;
	struct page *fresh = ftruncate(fd, sizeof *fresh) ? MAP_FAILED : mmap(NULL, sizeof *fresh, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (fresh != MAP_FAILED) {
		fresh->head = (struct header){.format = PAGE_FORMAT, .stage = STARTING, .pid = getpid(), .comms = 1, .posts = 1, .channels = 1};
		if (!hand_over(fd, name, setting))
			munmap(fresh, sizeof *fresh), fresh = MAP_FAILED;
	}
	close(fd);
	return fresh == MAP_FAILED ? NULL : fresh;
}

/* leave_page runs in the child of a fork, which does not speak for the rank. The child may be about to return through
 * a wrapper, so it gets private memory at the same address. */
static void leave_page(void)
{
	STORE(recording, 0);
	STORE(syncing, 0);
	mmap(page, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

/* claim_page makes the page, at the process's first MPI_Init or MPI_Session_init. */
static void claim_page(void)
{
	static char claimed;
	if (__atomic_test_and_set(&claimed, __ATOMIC_ACQ_REL))
		return;
	page = open_page();
	if (page && __register_atfork)
		__register_atfork(NULL, NULL, leave_page, NULL);
	else if (page && pthread_atfork)
		pthread_atfork(NULL, NULL, leave_page);
}

enum { MOST_THREADS = 1024 };

static int list_threads(int32_t *tids)
{
	int n = 0;
	DIR *tasks = opendir("/proc/self/task");
	for (struct dirent *task; tasks && n < MOST_THREADS && (task = readdir(tasks));) {
		const char *name = task->d_name;
		n += (tids[n] = read_number(&name)) != 0;
	}
	if (tasks)
		closedir(tasks);
	return n;
}

static void note_helpers(const int32_t *before, int count)
{
	static int32_t after[MOST_THREADS];
	int helpers = 0;
	page->head.alone = count == 1;
	for (int i = count < MOST_THREADS ? list_threads(after) : 0; i-- > 0 && helpers < HELPERS;) {
		int j = 0;
		while (j < count && before[j] != after[i])
			j++;
		if (j == count)
			page->head.helpers[helpers++] = after[i];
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
 * MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, the newest
 * first, and their delete functions may still communicate. MPICH then does the
 * same for MPI_COMM_WORLD. The recorder's attribute is the oldest, so once that
 * is deleted the program will start no further call.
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
	return 0;
}

static void watch_clean_up(void)
{
	int key;
	if (!mpi.Comm_create_keyval(copy_nothing, end_of_clean_up, &key, NULL))
		mpi.Comm_set_attr(mpi.abi == MPICH ? mpi.world : mpi.self, key, NULL);
}

/* start_recording describes the world that MPI_Init has made. */
static void start_recording(uint32_t op)
{
	struct comm world = {.id = WORLD, .made_by = op}, self = {.made_by = op, .size = 1};
	int level = 0;
	if (mpi.Comm_size(mpi.world, &world.size) || mpi.Comm_rank(mpi.world, &world.place) || mpi.Query_thread(&level))
		return;
	self.id = mix(0, world.place + 1);
	add_comm(comm_key(mpi.world, 0), &world);
	add_comm(comm_key(mpi.self, 0), &self);
	page->head.size = world.size;
	page->head.multiple = level > mpi.serialized;
	note_library();
	page->head.stage = RUNNING;
	STORE(concurrent, page->head.multiple);
	STORE(recording, !LOAD(page->head.stopped));
}

static int initialize(struct invocation *in)
{
	static int32_t threads[MOST_THREADS];
	static char entered;
	if (__atomic_test_and_set(&entered, __ATOMIC_ACQ_REL))
		return forward(in);
	int saved = errno;
	claim_page();
	if (mpi.bypassed)
		stop_recording(BY_BYPASS);
	if (!page) {
		errno = saved;
		return forward(in);
	}
	int count = list_threads(threads);
	struct thread *t = me.slot = &page->threads[page->head.threads++];
	t->tid = syscall(SYS_gettid);
	begin(t, next_call(in, t));
	errno = saved;

	int error = forward(in);

	saved = errno;
	end(t);
	if (!error) {
		note_helpers(threads, count);
		find_constants();
		watch_clean_up();
		start_barriers();
		start_recording(in->shape->op);
	}
	errno = saved;
	return error;
}

/* A session has communicators that no recorded call has made, and a thread level of its own. */
static int open_session(const struct invocation *in)
{
	int saved = errno;
	claim_page();
	stop_recording(BY_SESSION);
	errno = saved;
	return forward(in);
}

/* finalize records the calls that are made within it as any others, since a program's clean-up functions run there. */
static int finalize(struct invocation *in)
{
	if (me.guard)
		abandon_call();
	if (take_thread_slot() && lock()) {
		if (page->head.stage == RUNNING) { /* and not within another form of this call */
			next_call(in, me.slot);
			end(me.slot);
			page->head.finalizer = me.slot->tid;
			page->head.final_caller = in->caller;
			page->head.final_frame = (word)in;
			page->head.stage = FINALIZING;
		}
		unlock();
	}

	int error = forward(in);

	if (!error && lock()) {
		page->head.stage = FINALIZED;
		page->head.steps++;
		STORE(recording, 0);
		unlock();
	}
	return error;
}
