/*
 * The recorder is preloaded into every rank. It notes each MPI call in a page that the agent reads, and passes the
 * call on to the MPI library.
 *
 * The order of events:
 *   1. When an MPI library has been loaded, hooks.h points its symbols at the wrappers. In a process that loads none,
 *      nothing more happens.
 *   2. MPI_Init makes the page and sends it to the agent (lifecycle.h, page_setup.h).
 *   3. Each call goes through a wrapper (wrappers.h) to invoke, below, which picks the handler for the call's role.
 *      The most frequent calls take a shorter way (fastpath.h).
 *   4. A rank that is about to die of a signal, to exit early or to abort tells the agent, and waits a moment for it
 *      (fatal_signals.h, notices.h).
 *
 * A call that the recorder cannot follow is passed on unchanged, and the page is marked so that no proof rests on the
 * counts that are then incomplete.
 *
 * The recorder is built without mpi.h and is not linked to libc, so that one file serves every MPI library and needs
 * no particular version of any symbol. It starts no thread and reads no clock: the agent times the changes that it
 * sees.
 *
 * This file is the only translation unit. Each header is included once, and may use what the earlier ones define.
 * The library for --strict is this one with checks added: see strict/strict.c.
 * The files that end in .gen.h are generated from the tables in ../gen.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <ucontext.h>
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
#include "page.gen.h"
#include "calls.gen.h"
#include "python.gen.h"
#include "invocation.h"
#include "objects.h"
#include "library.h"
#include "lock.h"
#include "hashmap.h"
#include "channels.h"
#include "comms.h"
#include "request_slots.h"
#include "datatypes.h"
#include "call_sites.h"
#include "python_places.h"
#include "threads.h"
#include "barriers.h"
#include "messages.h"
#include "requests.h"
#include "comm_ids.h"
#include "stack_copies.h"
#include "collectives.h"
#include "epochs.h"
#include "window_locks.h"
#include "unrecorded.h"
#include "page_setup.h"
#include "notices.h"
#include "alternate_stacks.h"
#include "fatal_signals.h"
#include "script_end.h"
#include "lifecycle.h"

/* record runs the handler of a call that gets a record in the thread's slot. */
static int record(struct invocation *in, struct thread *t)
{
	struct call *call = new_call(in, t);
	switch ((enum role)in->signature->role) {
	RECORDED_CASES(in, t, call)
	default:
		return record_generic(in, t, call);
	}
}

/* communicate serves a call that may send, receive or wait. */
static int communicate(struct invocation *in)
{
	if (is_nested(in) && is_other_form(in))
		return forward(in);
	if (!LOAD(recording))
		return forward_with_barrier(in);
	if (this_thread.sentinel || !take_thread_slot())
		return forward_unrecorded(in);
	volatile uint32_t sentinel;
	set_sentinel(&sentinel, in->id);
	int error = record(in, this_thread.slot);
	clear_sentinel(&sentinel);
	if (!LOAD(concurrent))
		this_thread.id = MAY_REPEAT;
	return error;
}

/* invoke serves every call that takes no fast path, whether or not calls are being recorded. */
static RARE int invoke(struct invocation *in)
{
	in->signature = &signatures[in->id / FORM_COUNT];
	if (this_thread.id == MAY_REPEAT)
		this_thread.id = 0;
	if (this_thread.in_lock) {
		/* A signal handler has interrupted the recorder, so the tables may be half written. */
		stop_recording(STOP_SIGNAL);
		this_thread.in_lock = 0;
	}
	switch ((enum role)in->signature->role) {
	DIRECT_CASES(in)
	default:
		return communicate(in);
	}
}

#include "fastpath.h"
#include "wrappers.h"
#include "hooks.h"

/* Without this option, AddressSanitizer refuses to run behind a preloaded library. If the program defines a function
 * of the same name, the loader prefers that one. */
EXPORT const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
