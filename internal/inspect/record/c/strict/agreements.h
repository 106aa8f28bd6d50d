/*
 * Before a collective, its members make an agreement: a nonblocking reduction of what each has called, on the same
 * communicator. Its result is the least and the greatest of their calls, which are alike if all are.
 * Waiting for it also makes the collective wait for all members.
 */

/* A ballot is what the reduction works on. Where each pair of members has a count of its own, a sender adds a hash for
 * the pair and the receiver subtracts it, so that the sums are 0 if all pairs agree. */
struct ballot {
	struct block least, greatest;
	uint64_t size_sum, type_sum;
	uint64_t untyped; /* the members whose data match any type, which spoils type_sum */
};

struct agreement {
	struct link link;
	word request;
	struct ballot own, all;
	struct agreement **owner; /* the pointer that is cleared when it has been judged, or NULL */
	enum reason *verdict;     /* where to put a pair's error, so that the pair can be looked for; or NULL */
};

static struct {
	word type, operator;
	struct list pending;
	int are_out_of_step; /* Ranks have made different calls and gone on, so later agreements pair the wrong ones. */
} agreements;

/* first_difference returns what tells two members' calls apart, or 0. *order is negative if a comes first. */
static enum reason first_difference(const struct block *a, const struct block *b, int *order)
{
#define COMPARE(x, y) (*order = ((x) > (y)) - ((x) < (y)))
	return (*order = strcmp(a->party.call, b->party.call)) ? DIFFERENT_CALLS
	       : COMPARE(a->party.peer, b->party.peer)         ? DIFFERENT_ROOTS
	       : COMPARE(a->party.bytes, b->party.bytes)       ? DIFFERENT_SIZES
	       : COMPARE(a->party.operator, b->party.operator) ? DIFFERENT_OPERATORS
	       : COMPARE(a->hash, b->hash)                     ? DIFFERENT_TYPES
							       : 0;
#undef COMPARE
}

/* keep_extreme replaces kept by a call that lies further in a direction, which is -1 or 1. Of calls that are alike it
 * keeps that of the lowest rank, so that the result does not depend on the order of the reduction. Data that match any
 * type give way to others, between which they would hide a difference. */
static void keep_extreme(struct block *kept, const struct block *other, int direction)
{
	int order;
	enum reason reason = first_difference(other, kept, &order);
	if (reason == DIFFERENT_TYPES && !types_differ(other->hash, kept->hash))
		order = other->hash ? direction : -direction;
	if (reason ? order * direction > 0 : other->party.rank < kept->party.rank)
		*kept = *other;
}

static void reduce_ballots(const void *input, void *result, const int *count, const void *type)
{
	(void)type;
	for (int i = 0; i < *count; i++) {
		struct ballot other, all; /* The library need not align its buffers. */
		memcpy(&other, (const char *)input + i * sizeof other, sizeof other);
		memcpy(&all, (char *)result + i * sizeof all, sizeof all);
		keep_extreme(&all.least, &other.least, -1);
		keep_extreme(&all.greatest, &other.greatest, 1);
		all.size_sum += other.size_sum;
		all.type_sum += other.type_sum;
		all.untyped += other.untyped;
		memcpy((char *)result + i * sizeof all, &all, sizeof all);
	}
}

static void start_agreements(void)
{
	lib.Type_contiguous((int)sizeof(struct ballot), lib.byte, &agreements.type);
	lib.Type_commit(&agreements.type);
	lib.Op_create(reduce_ballots, 1, &agreements.operator);
}

/* begin_agreement needs the lock. */
static struct agreement *begin_agreement(word comm, const struct ballot *own)
{
	struct agreement *a = allocate(sizeof *a);
	a->own = *own;
	append(&agreements.pending, &a->link);
	lib.Iallreduce(&a->own, &a->all, 1, agreements.type, agreements.operator, comm, &a->request);
	return a;
}

/* join_side makes this rank the one that a party names, if it has made the same call at the same place. */
static void join_side(struct block *side, const struct block *own)
{
	int order;
	if (!first_difference(side, own, &order))
		side->party = own->party;
}

/* judge reports what is wrong with an agreement that is complete, and whether the rank is to wait for the job's end. */
static int judge(const struct agreement *a)
{
	struct block least = a->all.least, greatest = a->all.greatest;
	int order;
	enum reason reason = first_difference(&least, &greatest, &order);
	if (agreements.are_out_of_step)
		return 0;
	agreements.are_out_of_step = reason == DIFFERENT_CALLS;
	if (!reason && (a->all.size_sum || (a->all.type_sum && !a->all.untyped))) {
		reason = a->all.size_sum ? DIFFERENT_PAIR_SIZES : DIFFERENT_PAIR_TYPES;
		if (a->verdict) {
			*a->verdict = reason;
			return 0;
		}
		greatest = (struct block){0};
	}
	if (!reason)
		return 0;
	struct finding finding = {.reason = reason, .count = least.party.rank == strict.rank};
	finding.is_fatal = reason <= DIFFERENT_SIZES || reason == DIFFERENT_PAIR_SIZES;
	join_side(&least, &a->own.least);
	join_side(&greatest, &a->own.greatest);
	finding.first = least.party;
	finding.second = greatest.party;
	return note_finding(&finding) && finding.is_fatal;
}

/* test_agreement reports whether an agreement was complete, and is gone now. It needs the lock. */
static int test_agreement(struct agreement *a)
{
	if (!is_complete(&a->request))
		return 0;
	if (judge(a))
		await_end();
	if (a->owner)
		*a->owner = NULL;
	discard(&agreements.pending, &a->link);
	return 1;
}

/* test_agreements judges the oldest ones, as far as they are complete. It needs the lock. */
static void test_agreements(void)
{
	while (agreements.pending.first && test_agreement((struct agreement *)agreements.pending.first))
		continue;
}

/* await_agreement takes the owner of one. It gives up the lock between its tests, and soon sleeps there if other threads
 * may need it: on a shared CPU they would else only ever run while this one has the lock. */
static void await_agreement(struct agreement **owner)
{
	enum { TESTS_WITHOUT_SLEEP = 1000, SLEEP_NANOSECONDS = 200000 };
	for (uint64_t tests = 0; *owner && !agreements.are_out_of_step; tests++) {
		if (strict.asks_for_excuses) /* An earlier one that nobody has waited for may show them to be out of step. */
			test_agreements();
		if (!*owner || test_agreement(*owner))
			return;
		leave();
		if (LOAD(concurrent) && tests >= TESTS_WITHOUT_SLEEP)
			sleep_for((struct timespec){.tv_nsec = SLEEP_NANOSECONDS});
		enter();
	}
}

/* agree_on_finalize finds a collective on MPI_COMM_WORLD that some rank has not made. */
static void agree_on_finalize(void)
{
	struct block own = {party_at(strict.finalized_at, OP_Finalize), 0};
	enter();
	if (!checked_comm(mpi.world)->skips_agreements && strict.size > 1) {
		struct agreement *a = begin_agreement(mpi.world, &(struct ballot){.least = own, .greatest = own});
		a->owner = &a;
		await_agreement(&a);
		if (a)
			a->owner = NULL;
	}
	leave();
}

/* finish_agreements runs when all ranks are in MPI_Finalize. An agreement that then stays open lacks a member. */
static void finish_agreements(void)
{
	enum { PAUSES_PER_SECOND = 1000 };
	enter();
	for (int i = 0; i < 2 * HOLD_SECONDS * PAUSES_PER_SECOND; i++) {
		FOR_EACH_IN_LIST(struct agreement, a, agreements.pending)
			test_agreement(a);
		if (!agreements.pending.first || agreements.are_out_of_step)
			break;
		sleep_for((struct timespec){.tv_nsec = 1000000000 / PAUSES_PER_SECOND});
	}
	FOR_EACH_IN_LIST(struct agreement, a, agreements.pending)
		if (!agreements.are_out_of_step)
			report(COLLECTIVE_NOT_MADE, &a->own.least.party, NULL);
	lib.Op_free(&agreements.operator);
	lib.Type_free(&agreements.type);
	leave();
}
