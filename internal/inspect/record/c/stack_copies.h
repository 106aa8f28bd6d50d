/*
 * Keeps the top of the stack for each of the latest collectives.
 *
 * Real programs make all their collectives through one wrapper, so the address that a call returns to does not tell
 * one from another. Finding the further callers would take far too long here. A copy takes little time, and the agent
 * unwinds it only if it is asked why the job is stuck.
 */

extern void *__libc_stack_end __attribute__((weak)); /* the top of the first thread's stack */

/* readable_end returns an address up to which the stack above sp is sure to be mapped. The end of another thread's
 * stack or of a coroutine's is not known, so there the copy stops at the end of the smallest possible page. */
static inline word readable_end(word sp)
{
	enum { SMALLEST_PAGE = 4096, NEAR_TOP = 64 << 20 }; /* The kernel maps nothing else that near the top. */
	word top = &__libc_stack_end ? (word)__libc_stack_end : 0;
	return top - sp < NEAR_TOP ? top : (sp | (SMALLEST_PAGE - 1)) + 1;
}

/* copy_stack copies its caller's frame and those above it. It needs the lock. */
static RARE void copy_stack(const struct call *call)
{
	/* The words are volatile, so that the loop does not become a call of memcpy, which a sanitizer would check. */
	typedef volatile word __attribute__((vector_size(2 * sizeof(word)), may_alias, aligned(sizeof(word)))) pair;
	static uint32_t copies;
	const struct comm *comm = &page->comms[call->comm];
	if (comm->size == 1)
		return;
	struct stack_copy *copy = &page->stacks[copies++ % RECENT_STACKS];
	word sp = (word)__builtin_dwarf_cfa();
	word pairs = (readable_end(sp) - sp) / sizeof(pair);
	if (pairs > STACK_WORDS / 2)
		pairs = STACK_WORDS / 2;
	copy->number = 0;
	publish();
	copy->comm = comm->id;
	copy->pc = (word)__builtin_return_address(0);
	copy->sp = sp;
	copy->fp = *(word *)__builtin_frame_address(0);
	copy->word_count = 2 * pairs;
#pragma GCC unroll 8
	for (word i = 0; i < pairs; i++)
		((pair *)copy->words)[i] = ((pair *)sp)[i];
	publish();
	copy->number = call->number;
}
