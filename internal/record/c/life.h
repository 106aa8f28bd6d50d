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
	struct timeval patience = {.tv_sec = 10};
	int out = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int sent = out >= 0 && !setsockopt(out, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) && sendmsg(out, &message, MSG_NOSIGNAL) >= 0;
	if (out >= 0)
		close(out);
	return sent;
}

/* open_page uses memory that has no name: it takes no room in /dev/shm, and cannot be left behind. */
static struct page *open_page(void)
{
	enum { CLOSE_ON_EXEC = 1 };
	struct rlimit largest_file;
	const char *setting = getenv("RANKRUN_RECORDER"), *name = setting;
	if (!setting || !find_library() || getrlimit(RLIMIT_FSIZE, &largest_file) || largest_file.rlim_cur < sizeof *page)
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
	function get_version = (function)find_next("PMPI_Get_library_version");
	if (get_version && !get_version(version, &length))
		memcpy(page->head.library, version, sizeof page->head.library - 1);
}

static int initialize(struct invocation *in, struct thread *t, struct call *call)
{
	static int32_t threads[MOST_THREADS];
	if (page->head.stage != STARTING)
		return forward(in);
	int count = list_threads(threads), level = 0;
	begin(t, call);
	int error = forward(in);
	struct comm world = {.id = WORLD, .made_by = call->op}, self = {.made_by = call->op, .size = 1};
	if (!error && !mpi.comm_size(mpi.world, &world.size) && !mpi.comm_rank(mpi.world, &world.place) && !mpi.query_thread(&level)) {
		self.id = mix(0, world.place + 1);
		add_comm(comm_key(mpi.world, 0), &world);
		add_comm(comm_key(mpi.self, 0), &self);
		page->head.size = world.size, page->head.multiple = level > mpi.serialized;
		note_helpers(threads, count);
		note_library();
		page->head.stage = RUNNING;
	}
	end(t);
	return error;
}

/* finalize records the calls that are made within it as any others, since a program's clean-up functions run there. */
static int finalize(struct invocation *in, struct thread *t, struct call *call)
{
	me.inside = 0;
	if (page->head.stage != RUNNING || page->head.pid != getpid()) /* a forked child does not speak for the rank */
		return forward(in);
	lock();
	page->head.stage = FINALIZING;
	end(t);
	unlock();
	int error = forward(in);
	page->head.stage = FINALIZED;
	page->head.steps++;
	return error;
}
