/*
 * Sends a notice when a signal is about to kill the rank, and then lets the signal take its course.
 *
 * The recorder's handler stands only where a signal is sure to be fatal: in place of the default action, or of a
 * handler that is known to print a backtrace and die. A program that handles such a signal itself, as Java does, gets it
 * straight from the kernel. Calls of sigaction and signal are redirected here, so that the program never sees the
 * recorder's handler, and so that the handler comes back when the program restores the default in order to die.
 *
 * A handler cannot run on a stack that has overflowed. So pthread_create is redirected too, and gives each thread an
 * alternate stack.
 */

enum { MAX_REPORTERS = 8 };

typedef void (*signal_handler)(int);

static struct {
	int is_armed;
	/* These are the C library's functions. */
	int (*sigaction)(int, const struct sigaction *, struct sigaction *);
	signal_handler (*signal)(int, signal_handler);
	int (*pthread_create)(void *thread, const void *attributes, void *(*start)(void *), void *argument);
	int (*pthread_attr_getstacksize)(const void *attributes, size_t *size);
	int (*pthread_key_create)(unsigned *key, void (*destructor)(void *));
	int (*pthread_setspecific)(unsigned key, const void *value);

	struct sigaction replaced[SIGSEGV + 1]; /* what the program believes to be there, by signal */
	int handles_segv;
	unsigned stack_key; /* under which a thread keeps its alternate stack */

	int reporter_count;
	struct {
		word base, size;
	} reporters[MAX_REPORTERS]; /* the libraries whose handlers only report a crash */
} fatal;

static int is_fatal_signal(int sig)
{
	return sig == SIGSEGV || sig == SIGBUS || sig == SIGFPE || sig == SIGILL || sig == SIGABRT || sig == SIGTRAP;
}

static int is_deadly(const struct sigaction *action)
{
	for (int i = 0; i < LOAD(fatal.reporter_count); i++)
		if ((word)action->sa_handler - fatal.reporters[i].base < fatal.reporters[i].size)
			return 1;
	return action->sa_handler == SIG_DFL;
}

static void copy_registers(struct notice *notice, const ucontext_t *context)
{
#if defined __x86_64__
	static const uint8_t by_dwarf_number[] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
		REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	enum { PAGE_FAULT = 14 };
	const greg_t *registers = context->uc_mcontext.gregs;
	for (size_t i = 0; i < sizeof by_dwarf_number; i++)
		notice->registers[i] = registers[by_dwarf_number[i]];
	notice->pc = registers[REG_RIP];
	notice->known = (1ULL << sizeof by_dwarf_number) - 1;
	/* If the program's own handler has raised the signal again, only these registers still tell of the fault. */
	if (notice->signal == SIGSEGV && notice->code <= 0 && !notice->sender && registers[REG_TRAPNO] == PAGE_FAULT) {
		notice->code = SEGV_MAPERR;
		notice->address = registers[REG_CR2];
	}
#else
	for (int i = 0; i < DWARF_SP; i++)
		notice->registers[i] = context->uc_mcontext.regs[i];
	notice->registers[DWARF_SP] = context->uc_mcontext.sp;
	notice->pc = context->uc_mcontext.pc;
	notice->known = (2ULL << DWARF_SP) - 1;
#endif
}

static void handle_fatal_signal(int sig, siginfo_t *info, void *context)
{
	int saved = errno, is_fault = info && info->si_code > 0;
	if (info && context) { /* A handler that has found this one behind the recorder's back may call it without. */
		struct notice notice = {.kind = NOTICE_SIGNAL, .signal = sig, .code = info->si_code};
		if (is_fault)
			notice.address = (word)info->si_addr;
		else if (info->si_pid != notices.pid)
			notice.sender = info->si_pid ? info->si_pid : -1;
		copy_registers(&notice, context);
		send_notice(&notice);
	}
	fatal.sigaction(sig, &fatal.replaced[sig], NULL);
	/* A fault comes again when this returns, so that a core file and the other handler see it as it was. */
	enum { BUS_MEMORY_ERROR_ELSEWHERE = 5 }; /* BUS_MCEERR_AO, which no instruction of this thread has caused */
	int comes_again = is_fault && sig != SIGTRAP && !(sig == SIGBUS && info->si_code == BUS_MEMORY_ERROR_ELSEWHERE);
	long pid = syscall(SYS_getpid), tid = syscall(SYS_gettid);
	if (!comes_again && (!info || is_fault || syscall(SYS_rt_tgsigqueueinfo, pid, tid, (long)sig, info)))
		syscall(SYS_tgkill, pid, tid, (long)sig);
	errno = saved;
}

/* guard_signal puts the recorder's handler in place, if what is there now would end the process. */
static void guard_signal(int sig)
{
	struct sigaction ours = {.sa_sigaction = handle_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK}, found;
	memset(&ours.sa_mask, 0xff, sizeof(uint64_t)); /* No SIGTERM may cut the wait for the agent short. */
	int saved = errno;
	if (LOAD(notices.state) == NOT_SENT && is_the_rank() && !fatal.sigaction(sig, NULL, &found)) {
		int takes_over = is_deadly(&found);
		if (takes_over)
			fatal.replaced[sig] = found;
		/* Another thread may have set a handler of its own in the meantime, which must then stay. */
		if (takes_over && !fatal.sigaction(sig, &ours, &found) && !is_deadly(&found))
			fatal.sigaction(sig, &found, NULL);
		if (sig == SIGSEGV)
			STORE(fatal.handles_segv, takes_over || found.sa_sigaction == handle_fatal_signal);
	}
	errno = saved;
}

static int hiding_sigaction(int sig, const struct sigaction *action, struct sigaction *old)
{
	int error = fatal.sigaction(sig, action, old);
	if (error || !is_fatal_signal(sig))
		return error;
	if (old && old->sa_sigaction == handle_fatal_signal)
		*old = fatal.replaced[sig];
	if (action)
		guard_signal(sig);
	return 0;
}

static signal_handler hiding_signal(int sig, signal_handler handler)
{
	signal_handler old = fatal.signal(sig, handler);
	if (old == SIG_ERR || !is_fatal_signal(sig))
		return old;
	if ((word)old == (word)handle_fatal_signal)
		old = fatal.replaced[sig].sa_handler;
	guard_signal(sig);
	return old;
}

static RARE struct alternate_stack prepare_thread(struct alternate_stack *stack)
{
	struct alternate_stack given = *stack;
	int saved = errno;
	use_alternate_stack(stack);
	if (fatal.pthread_setspecific(fatal.stack_key, stack))
		stop_using_alternate_stack(stack);
	errno = saved;
	return given;
}

/* start_thread ends in a tail call, so that no frame of the recorder's stays on the thread's stack. */
static void *start_thread(void *stack)
{
	struct alternate_stack given = prepare_thread(stack);
	return given.function(given.argument);
}

static int guarding_pthread_create(void *thread, const void *attributes, void *(*function)(void *), void *argument)
{
	size_t size = MAX_ALTERNATE_STACK;
	if (attributes)
		fatal.pthread_attr_getstacksize(attributes, &size);
	int saved = errno;
	struct alternate_stack *stack = LOAD(fatal.handles_segv) && is_address_space_free() ? new_alternate_stack(size) : NULL;
	errno = saved;
	if (!stack)
		return fatal.pthread_create(thread, attributes, function, argument);
	stack->function = function;
	stack->argument = argument;
	int error = fatal.pthread_create(thread, attributes, start_thread, stack);
	if (error)
		free_alternate_stack(stack);
	return error;
}

static void note_reporter(const struct object *o)
{
	static const char *const names[] = {"libopen-pal.", "libucs.", "libgfortran.", "libifcore", "libinfinipath.", "libpsm2."};
	for (size_t i = 0; i < sizeof names / sizeof *names && fatal.reporter_count < MAX_REPORTERS; i++)
		if (starts_with(o->soname, names[i]) && !is_deadly(&(struct sigaction){.sa_handler = (signal_handler)o->base})) {
			fatal.reporters[fatal.reporter_count].base = o->base;
			fatal.reporters[fatal.reporter_count].size = o->size;
			__atomic_add_fetch(&fatal.reporter_count, 1, __ATOMIC_RELEASE);
		}
}

/* watch_object has an object's calls of the three functions come here. The recorder itself makes none by name. */
static void watch_object(const struct object *o)
{
	note_reporter(o);
	redirect_import(o, "sigaction", (function)hiding_sigaction);
	redirect_import(o, "signal", (function)(void *)hiding_signal);
	if (fatal.pthread_create)
		redirect_import(o, "pthread_create", (function)guarding_pthread_create);
}

static int watch_loaded_object(struct dl_phdr_info *info, size_t size, void *unused)
{
	struct object o;
	(void)size, (void)unused;
	if (read_object(info, &o))
		watch_object(&o);
	return 0;
}

/* find_signal_functions stops the scan with 1 at a tool that has its own such functions in front of the C library's, as
 * the sanitizers do. That tool then has the signals to itself. */
static int find_signal_functions(struct dl_phdr_info *info, size_t size, void *unused)
{
	struct object o;
	(void)size, (void)unused;
	if (!read_object(info, &o))
		return 0;
	int is_libc = starts_with(o.soname, "libc.so") || starts_with(o.soname, "libpthread.so");
#define FIND(name)                                                       \
	if (!fatal.name && (fatal.name = (void *)find_function(&o, #name)) && !is_libc) \
		return 1;
	FIND(sigaction) FIND(signal) FIND(pthread_create) FIND(pthread_key_create) FIND(pthread_setspecific)
	FIND(pthread_attr_getstacksize)
#undef FIND
	return 0;
}

/* watch_for_failures is called once an MPI library has been loaded. Other processes are left as they are. */
static void watch_for_failures(void)
{
	const char *setting = getenv("RANKRUN_RECORDER");
	if (notices.pid || !setting || strlen(setting) >= sizeof notices.setting)
		return;
	strcpy(notices.setting, setting);
	notices.pid = syscall(SYS_getpid);
	if (on_exit)
		on_exit(exit_early, NULL);
	if (dl_iterate_phdr(find_signal_functions, NULL) || !fatal.sigaction || !fatal.signal)
		return;
	if (!fatal.pthread_setspecific || !fatal.pthread_attr_getstacksize ||
	    !fatal.pthread_key_create || fatal.pthread_key_create(&fatal.stack_key, stop_using_alternate_stack))
		fatal.pthread_create = NULL;
	fatal.is_armed = 1;
	dl_iterate_phdr(watch_loaded_object, NULL);
	for (int sig = 1; sig <= SIGSEGV; sig++)
		if (is_fatal_signal(sig))
			guard_signal(sig);
	size_t size = is_address_space_free() ? MAX_ALTERNATE_STACK : MAX_ALTERNATE_STACK / 8;
	struct alternate_stack *stack = fatal.handles_segv ? new_alternate_stack(size) : NULL;
	if (stack)
		use_alternate_stack(stack);
}
