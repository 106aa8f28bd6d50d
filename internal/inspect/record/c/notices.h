/*
 * Tells the agent that the rank is about to fail, and waits while the agent reads its stack.
 *
 * This code runs in signal handlers of a process whose heap may be ruined, so it makes only system calls. It makes
 * them directly, since the C library would carry out a pending pthread_cancel in some, and the signal would be lost.
 */

static struct {
	char setting[128]; /* a copy of RANKRUN_RECORDER, since the environment may have changed or be ruined by then */
	int pid;           /* of the rank; a child that it has forked sends no notice */
	int is_in_mpi;     /* MPI_Init has returned, and MPI_Finalize has not been called */
	enum { NOT_SENT, BEING_SENT, SENT } state; /* Only the first failure gets a notice. */
} notices;

static int is_the_rank(void) { return notices.pid == syscall(SYS_getpid); }

/* await_agent sends the notice with one end of a pipe, which the agent closes when it is done. It also sends the
 * process's memory, so that the agent needs no permission to trace it. It reports whether the agent has written to the
 * pipe, which is how that answers a question with yes. */
static int await_agent(const struct notice *notice)
{
	int ends[2];
	if (syscall(SYS_pipe2, ends, O_CLOEXEC))
		return 0;
	int fds[] = {ends[1], syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC)};
	if (fds[1] < 0)
		fds[1] = syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDONLY | O_CLOEXEC);
	int is_sent = send_to_agent(notices.setting, notice, sizeof *notice, fds, fds[1] < 0 ? 1 : 2, 1);
	syscall(SYS_close, ends[1]);
	if (fds[1] >= 0)
		syscall(SYS_close, fds[1]);
	struct pollfd end = {.fd = ends[0], .events = POLLIN};
	/* The system call leaves what remains of the timeout in it. */
	struct timespec timeout = {.tv_sec = notice->kind == NOTICE_QUESTION ? QUESTION_SECONDS : HOLD_SECONDS};
	while (is_sent && syscall(SYS_ppoll, &end, 1L, &timeout, NULL, 0L) < 0 && errno == EINTR)
		continue;
	syscall(SYS_close, ends[0]);
	return (end.revents & POLLIN) != 0;
}

/* send_notice keeps a second thread that fails from ending the process while the first one is being looked at. */
static void send_notice(struct notice *notice)
{
	enum { PAUSES_PER_SECOND = 100 };
	__typeof__(notices.state) state = NOT_SENT;
	if (!is_the_rank())
		return;
	int saved = errno;
	if (__atomic_compare_exchange_n(&notices.state, &state, BEING_SENT, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
		notice->format = PAGE_FORMAT;
		notice->tid = syscall(SYS_gettid);
		notice->is_first_thread = notice->tid == notices.pid;
		await_agent(notice);
		STORE(notices.state, SENT);
	} else {
		/* The wait goes on a little longer, so that the first thread's failure is the one that ends the process. */
		for (int i = 0; i < HOLD_SECONDS * PAUSES_PER_SECOND && state == BEING_SENT; i++) {
			state = LOAD(notices.state);
			syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000000 / PAUSES_PER_SECOND}, NULL);
		}
	}
	errno = saved;
}

/* The numbers that DWARF gives to two registers. */
#if defined __x86_64__
enum { DWARF_FP = 6, DWARF_SP = 7 };
#else
enum { DWARF_FP = 29, DWARF_SP = 31 };
#endif

/* send_notice_from_caller is for a failure that is a call, and not a signal. */
static RARE void send_notice_from_caller(enum notice_kind kind, int status)
{
	struct notice notice = {.kind = kind, .status = status, .pc = (word)__builtin_return_address(0) - 1};
	notice.registers[DWARF_SP] = (word)__builtin_dwarf_cfa();
	notice.registers[DWARF_FP] = *(word *)__builtin_frame_address(0);
	notice.known = 1ULL << DWARF_SP | 1ULL << DWARF_FP;
	send_notice(&notice);
}

/* exit_early is the last of the process's exit handlers, so a program that finalizes in one of its own has done that. */
static void exit_early(int status, void *unused)
{
	(void)unused;
	if (LOAD(notices.is_in_mpi))
		send_notice_from_caller(NOTICE_EXIT, status);
	__asm__ volatile(""); /* This keeps the call from being a tail call, so that it returns to the recorder. */
}

static int abort_job(const struct invocation *in)
{
	send_notice_from_caller(NOTICE_ABORT, INT(error_code));
	return forward(in);
}
