/*
 * The recorder is preloaded into every rank. It notes each MPI call in a page
 * that the agent reads, and passes the call on.
 *
 * The order of events:
 *   1. When an MPI library has been loaded, hooks.h points its symbols at the
 *      wrappers. In a process that loads none, nothing more happens.
 *   2. MPI_Init makes the page, and hands it to the agent (life.h).
 *   3. Each call goes through a wrapper (wrappers.h) to invoke, below, which
 *      picks the function for the call's role in calls.h.
 *
 * Whatever the recorder cannot follow is passed on unchanged, and the page is
 * marked so that no proof rests on the counts that are then incomplete.
 *
 * It is built without mpi.h and is not linked to libc, so that one file serves
 * every MPI library and asks for no version of any symbol. It reads no clock:
 * the agent times the changes that it sees.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

typedef uintptr_t word;
typedef int (*function)();

#define EXPORT __attribute__((visibility("default")))
#define RARE __attribute__((noinline)) /* kept out of the code for frequent calls */
#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

#include "libc.h"
#include "page.h"
#include "parameters.h"
#include "objects.h"
#include "library.h"
#include "lock.h"
#include "tables.h"
#include "threads.h"
#include "barriers.h"
#include "messages.h"
#include "requests.h"
#include "collectives.h"
#include "epochs.h"
#include "unrecorded.h"
#include "life.h"

static int record(struct invocation *in, struct thread *t)
{
	struct call *call = next_call(in, t);
	switch ((enum role)in->shape->role) {
	case MESSAGE: case SYNCHRONOUS: case BUFFERED: case PROBE:
		return exchange(in, t, call);
	case AWAIT_ALL: case AWAIT_ANY: case TEST: case PEEK:
		return await(in, t, call);
	case START: case CANCEL: case RELEASE:
		return act_on_requests(in, t, call);
	case EXPOSE: case END_EXPOSE: case ACCESS: case END_ACCESS:
		return synchronize(in, t, call);
	default:
		return take_part(in, t, call);
	}
}

/* communicate serves a call that may send, receive or wait. */
static int communicate(struct invocation *in)
{
	if (is_nested(in) && is_other_form(in))
		return forward(in);
	if (!LOAD(recording))
		return forward_with_barrier(in);
	if (me.guard || !take_thread_slot())
		return pass_unrecorded(in);
	volatile uint32_t guard;
	enter_call(&guard, in->id);
	int error = record(in, me.slot);
	leave_call(&guard);
	return error;
}

/* invoke serves any call at any time. */
static RARE int invoke(struct invocation *in)
{
	in->shape = &shapes[in->id / FORMS];
	if (me.locking) { /* a signal handler has interrupted the recorder, whose tables may be half written */
		stop_recording(BY_SIGNAL);
		me.locking = 0;
	}
	switch ((enum role)in->shape->role) {
	case INIT:
		return initialize(in);
	case SESSION:
		return open_session(in);
	case FINALIZE:
		return finalize(in);
	case CALLBACK:
		return register_callback(in);
	case FREE_TYPE:
		return free_type(in);
	default:
		return communicate(in);
	}
}

#include "frequent.h"
#include "wrappers.h"
#include "hooks.h"

/* AddressSanitizer would refuse to run behind a preloaded library. A program's own function of this name wins. */
EXPORT const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
