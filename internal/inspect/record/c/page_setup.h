/*
 * Makes the page, and sends it to the agent.
 *
 * The agent sets RANKRUN_RECORDER to four words: the interval of --sync-collectives, the name of the agent's abstract
 * socket, the world and the rank. If any step fails, the process has no page and runs unrecorded.
 */

/* read_number reads a decimal number, and moves *text past it and past one space. */
static uint64_t read_number(const char **text)
{
	uint64_t n = 0;
	for (; **text >= '0' && **text <= '9'; ++*text)
		n = n * 10 + **text - '0';
	*text += **text == ' ';
	return n;
}

/* send_to_agent sends one or two descriptors to the socket that the setting names, and reports whether it could within
 * some seconds. The datagram holds the whole setting, which tells the agent whose they are, a zero byte, and the data. */
static int send_to_agent(const char *setting, const void *data, size_t size, const int *fds, int fd_count, int seconds)
{
	enum { MAX_TRIES = 1000 };
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const char *name = setting;
	read_number(&name);
	size_t length = strcspn(name, " "), fd_bytes = fd_count * sizeof *fds;
	if (length >= sizeof address.sun_path)
		return 0;
	memcpy(address.sun_path + 1, name, length);
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(2 * sizeof *fds)];
	} control = {.header = {.cmsg_len = CMSG_LEN(fd_bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
	memcpy(CMSG_DATA(&control.header), fds, fd_bytes);
	struct iovec parts[] = {{(void *)setting, strlen(setting) + 1}, {(void *)data, size}};
	struct msghdr message = {
		.msg_name = &address, .msg_namelen = offsetof(struct sockaddr_un, sun_path) + 1 + length,
		.msg_iov = parts, .msg_iovlen = 2, .msg_control = &control, .msg_controllen = CMSG_SPACE(fd_bytes),
	};
	struct timeval timeout = {.tv_sec = seconds};
	int out = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int sent = 0;
	if (out < 0)
		return 0;
	/* The send is tried again after a signal, such as that of a profiler's timer. */
	if (!setsockopt(out, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout))
		for (int tries = 0; !sent && tries < MAX_TRIES && (!tries || errno == EINTR); tries++)
			sent = syscall(SYS_sendmsg, (long)out, &message, (long)MSG_NOSIGNAL) >= 0;
	syscall(SYS_close, out);
	return sent;
}

/* open_page returns a page that the agent has been sent, or NULL. The page is a file without a name, so it takes no
 * room in /dev/shm and cannot be left behind. */
static struct page *open_page(void)
{
	enum { CLOSE_ON_EXEC = 1 }; /* MFD_CLOEXEC, which older headers lack */
	struct rlimit max_file_size;
	const char *setting = getenv("RANKRUN_RECORDER"), *name = setting;
	/* Growing a file beyond ulimit -f would kill the process with SIGXFSZ. */
	if (!setting || getrlimit(RLIMIT_FSIZE, &max_file_size) || max_file_size.rlim_cur < sizeof *page)
		return NULL;
	sync_every = read_number(&name);
	int fd = syscall(SYS_memfd_create, "rankrun-record", CLOSE_ON_EXEC);
	if (fd < 0)
		return NULL;
	struct page *fresh = ftruncate(fd, sizeof *fresh)
		? MAP_FAILED
		: mmap(NULL, sizeof *fresh, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (fresh != MAP_FAILED) {
		fresh->head = (struct header){
			.format = PAGE_FORMAT, .stage = STAGE_STARTING, .pid = getpid(),
			.comm_slots = 1, .request_slots = 1, .channel_slots = 1, /* Slot 0 stands for none. */
		};
		if (!send_to_agent(setting, NULL, 0, &fd, 1, 10)) {
			munmap(fresh, sizeof *fresh);
			fresh = MAP_FAILED;
		}
	}
	close(fd);
	return fresh == MAP_FAILED ? NULL : fresh;
}

/* detach_page runs in the child of a fork, which must not write to the rank's page. The child may be about to return
 * through a wrapper, so it gets private memory at the same address. */
static void detach_page(void)
{
	end_recording();
	STORE(syncing, 0);
	mmap(page, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

/* set_up_page makes the page at the process's first MPI_Init or MPI_Session_init, and does nothing after that. */
static void set_up_page(void)
{
	static char tried;
	if (__atomic_test_and_set(&tried, __ATOMIC_ACQ_REL))
		return;
	page = open_page();
	if (page && __register_atfork)
		__register_atfork(NULL, NULL, detach_page, NULL);
	else if (page && pthread_atfork)
		pthread_atfork(NULL, NULL, detach_page);
}
