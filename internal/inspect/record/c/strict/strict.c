/*
 * The library for --strict is the recorder, with checks between it and MPI. The recorder sees each call as the program
 * has made it, and then passes it to forward, below.
 *
 * The checks make the program meet the least that MPI promises: a standard send waits for its receive (messages.h), and
 * a collective waits for all members (agreements.h). A program that then hangs is diagnosed like any other.
 *
 * They find other errors by sending data of their own. The members of a collective compare their arguments in a
 * reduction that comes first (collectives.h). Each message is announced on a private communicator, so that its receiver
 * can compare types (announcements.h). Requests (requests.h) and other objects (objects.h) are followed from
 * their making to their end. What is found goes into the page (findings.h).
 *
 * A call with an argument that is plainly invalid is passed on as it is, so that the library names the error.
 *
 * Like the recorder, this is one translation unit, and each header may use what the earlier ones define.
 */
#define STRICT
#include "../recorder.c"

__asm__(".weak abort, memcmp");

#include "checks.gen.h"
#include "state.h"
#include "tables.h"
#include "callers.h"
#include "findings.h"
#include "signatures.h"
#include "buffers.h"
#include "objects.h"
#include "announcements.h"
#include "agreements.h"
#include "requests.h"
#include "messages.h"
#include "collectives.h"

/* is_library_own reports whether the MPI library makes a call for itself. Such a call may also be the last one of a
 * program's callback, which leaves no frame. So those that may end something of the program's are still followed. */
static int is_library_own(const struct invocation *in)
{
	if (owner_of(in->caller) != OWNER_MPI)
		return 0;
	int outer = strict_thread.outer_op - 1, kind = CHECK->kind;
	if (outer >= 0 && (outer == in->signature->op || checks[outer].kind == CHECK_MESSAGE))
		return 1;
	return kind != CHECK_MESSAGE && kind != CHECK_REQUESTS && kind != CHECK_PEEK && freed_by(in).kind == NO_OBJECT;
}

/* check_finalize looks for leaks last, since Open MPI runs the clean-up functions of MPI_COMM_WORLD after finish_checks. */
static int check_finalize(const struct invocation *in)
{
	strict.finalized_at = place_of_call(in);
	int error = call_library(in);
	if (LOAD(strict.has_finished))
		report_leaks();
	return error;
}

static int forward(const struct invocation *in)
{
	if (in->signature->op == OP_Finalize && page && !strict.finalized_at)
		return check_finalize(in);
	if (CHECK->kind == CHECK_NONE || strict_thread.holds_lock)
		return call_library(in);
	if (LOAD(strict.has_finished) && freed_by(in).kind != NO_OBJECT)
		return follow_objects(in);
	if (!LOAD(strict.is_on) || is_library_own(in))
		return call_library(in);
	fail_current_message(); /* Only an error handler leads from there to another call. */
	int outer = strict_thread.outer_op, error;
	strict_thread.outer_op = in->signature->op + 1;
	switch (CHECK->kind) {
	case CHECK_MESSAGE: error = check_message(in); break;
	case CHECK_REQUESTS: error = check_requests(in); break;
	case CHECK_PEEK: error = check_peek(in); break;
	case CHECK_LOCAL: error = follow_objects(in); break;
	default: error = check_collective(in);
	}
	strict_thread.outer_op = outer;
	return error;
}

/* start_checks runs when MPI_Init has returned. */
static void start_checks(void)
{
	if (!find_strict_utilities() || lib.Comm_dup(mpi.world, &strict.side))
		return;
	mpi.Comm_rank(mpi.world, &strict.rank);
	mpi.Comm_size(mpi.world, &strict.size);
	strict.asks_for_excuses = getenv("RANKRUN_STRICT_EXCUSES") != NULL;
	start_announcements();
	start_agreements();
	add_checked_comm(mpi.world, WORLD_SLOT, world_ranks_of(mpi.world));
	add_checked_comm(mpi.self, mix(0, strict.rank + 1), world_ranks_of(mpi.self));
	STORE(strict.is_on, 1);
}

/* finish_checks runs in MPI_Finalize, after the program's last clean-up function. What a rank can tell by itself comes
 * first, since it may be ended while it waits for the others. */
static void finish_checks(void)
{
	if (!LOAD(strict.is_on))
		return;
	STORE(strict.is_on, 0);
	fail_current_message();
	report_open_requests();
	agree_on_finalize();
	report_unreceived();
	finish_agreements();
	lib.Comm_free(&strict.side);
	STORE(strict.has_finished, 1);
}
