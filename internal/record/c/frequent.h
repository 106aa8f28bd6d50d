/* Shorter ways than invoke, for the calls that programs make by the million. */

/* The compiler fits each of these to its call's shape. */
#define HURRY(name)                                                                                                   \
	static __attribute__((flatten, noinline)) int hurry_##name(ARGUMENTS, int id, const word *rest, void *caller) \
	{                                                                                                             \
		struct invocation in;                                                                                 \
		in.shape = &shapes[OP_##name], in.large = 0, in.next = __atomic_load_n(&nexts[id], __ATOMIC_RELAXED); \
		if (!in.next || !me.slot || me.inside || page->head.stage != RUNNING)                                 \
			return invoke(PASSED, id, rest, caller);                                                      \
		gather(&in, PASSED, rest, caller);                                                                    \
		me.inside = 1;                                                                                        \
		int error = exchange(&in, me.slot, next_call(&in, me.slot));                                          \
		me.inside = 0;                                                                                        \
		return error;                                                                                         \
	}
HURRY(Send)
HURRY(Recv)

static RARE int end_tests(ARGUMENTS, int id, void *caller, int error)
{
	struct invocation in = {.shape = &shapes[id / FORMS], .args = {0, PASSED}, .caller = (word)caller};
	struct memo *memo = &memos[id / FORMS == OP_Testany];
	settle(&in, me.slot, next_call(&in, me.slot), memo->awaited, memo->n, error);
	me.inside = 0;
	return error;
}

/* retest only counts an MPI_Test or an MPI_Testany that repeats the last, and again finds nothing. */
static inline __attribute__((always_inline)) int retest(ARGUMENTS, int id, const word *rest, void *caller)
{
	int any = id / FORMS == OP_Testany;
	struct memo *memo = &memos[any];
	word *status = any ? &e : &c;
	if (!is_repeat(memo, __atomic_load_n(&nexts[id], __ATOMIC_RELAXED), any ? a : 1, (char *)(any ? b : a)))
		return invoke(PASSED, id, rest, caller);
	if (*status == mpi.no_status && memo->needs_status)
		*status = (word)&memo->own;
	me.inside = 1;
	int error = any ? memo->next(a, b, c, d, e) : memo->next(a, b, c);
	if (error || *(int *)(any ? d : b))
		return end_tests(a, b, c, any ? d : 0, any ? e : 0, 0, id, caller, error);
	me.inside = 0, page->head.polls++;
	return 0;
}

#define WAY_OF(id) \
	((id) == OP_Send * FORMS ? hurry_Send : (id) == OP_Recv * FORMS ? hurry_Recv : (id) == OP_Test * FORMS || (id) == OP_Testany * FORMS ? retest : invoke)
