/*
 * Makes the stacks on which a signal handler can run after a thread's own stack has overflowed.
 *
 * A handler of the program's that has SA_ONSTACK runs there too, where it would have had the thread's own stack. So an
 * alternate stack is as large as that, up to the usual 8 MiB, and has a guard below it.
 */

enum { MIN_ALTERNATE_STACK = 64 << 10, MAX_ALTERNATE_STACK = 8 << 20, GUARD_BYTES = 64 << 10 };

/* This lies at the top of the mapping that it describes. */
struct alternate_stack {
	char *mapping;
	size_t size; /* without the guard */
	void *(*function)(void *); /* with which a new thread starts */
	void *argument;
};

static int is_unlimited(int resource)
{
	struct rlimit limit;
	return !getrlimit(resource, &limit) && limit.rlim_cur == RLIM_INFINITY;
}

/* is_address_space_free reports whether pages that are never touched cost the program nothing. They do under ulimit -v
 * and ulimit -d, and after mlockall, which fills each new page at once. */
static int is_address_space_free(void)
{
	unsigned char is_filled = 1;
	if (!is_unlimited(RLIMIT_AS) || !is_unlimited(RLIMIT_DATA))
		return 0;
	void *trial = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (trial == MAP_FAILED)
		return 0;
	syscall(SYS_mincore, trial, 1L, &is_filled);
	munmap(trial, 1);
	return !(is_filled & 1);
}

static struct alternate_stack *new_alternate_stack(size_t size)
{
	size = size < MIN_ALTERNATE_STACK ? MIN_ALTERNATE_STACK : size > MAX_ALTERNATE_STACK ? MAX_ALTERNATE_STACK : size;
	size -= size % GUARD_BYTES;
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
	char *mapping = mmap(NULL, GUARD_BYTES + size, PROT_READ | PROT_WRITE, flags, -1, 0);
	if (mapping == MAP_FAILED)
		return NULL;
	mprotect(mapping, GUARD_BYTES, PROT_NONE);
	syscall(SYS_madvise, mapping, GUARD_BYTES + size, (long)MADV_NOHUGEPAGE);
	struct alternate_stack *stack = (struct alternate_stack *)(mapping + GUARD_BYTES + size) - 1;
	*stack = (struct alternate_stack){.mapping = mapping, .size = size};
	return stack;
}

static void free_alternate_stack(struct alternate_stack *stack) { munmap(stack->mapping, GUARD_BYTES + stack->size); }

/* use_alternate_stack does nothing if the calling thread has one already. */
static void use_alternate_stack(struct alternate_stack *stack)
{
	stack_t found, ours = {.ss_sp = stack->mapping + GUARD_BYTES, .ss_size = stack->size - sizeof *stack};
	if (!syscall(SYS_sigaltstack, NULL, &found) && found.ss_flags & SS_DISABLE)
		syscall(SYS_sigaltstack, &ours, NULL);
}

/* stop_using_alternate_stack runs when a thread ends. It cannot free a stack on which the thread is still running. */
static void stop_using_alternate_stack(void *given)
{
	struct alternate_stack *stack = given;
	stack_t found;
	if (syscall(SYS_sigaltstack, NULL, &found))
		return;
	if (found.ss_sp != stack->mapping + GUARD_BYTES || !syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL))
		free_alternate_stack(stack);
}
