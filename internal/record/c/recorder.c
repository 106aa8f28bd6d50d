/*
 * The recorder is preloaded into every rank. It notes each MPI call in a page
 * that the agent reads, and passes the call on. Until MPI_Init it does nothing.
 *
 * It is built without mpi.h and is not linked to libc, so that one file serves
 * every MPI library and asks for no version of any symbol. It reads no clock:
 * the agent times the changes that it sees.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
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

#define RARE __attribute__((noinline)) /* kept out of the code for frequent calls */

#include "page.h"
#include "parameters.h"
#include "library.h"
#include "tables.h"
#include "messages.h"
#include "requests.h"
#include "collectives.h"
#include "epochs.h"
#include "life.h"

#define WIDE CALL
enum op {
#define CALL(name, ...) OP_##name,
#include "calls.h"
#undef CALL
	OPS
};

static const struct shape shapes[] = {
#define CALL SHAPE
#include "calls.h"
#undef CALL
};
#undef WIDE

/* The forms of a call. A tool's MPI_x calls PMPI_x, and so do some Fortran bindings. */
enum { PROFILED = 1, LARGE = 2, FORMS = 4 };

/* These are filled in at a form's first use. Threads that come at once write the same. */
static function nexts[OPS * FORMS];
static uint8_t narrows[OPS * FORMS]; /* its next is the plain form, for the library lacks the large one */

static function learn(int id)
{
	char symbol[40] = "PMPI_";
	size_t length = strlen(shapes[id / FORMS].name);
	memcpy(symbol + 5, shapes[id / FORMS].name, length);
	memcpy(symbol + 5 + length, "_c", id & LARGE ? 2 : 0);
	function next = (function)find_next(symbol + !(id & PROFILED));
	if (!next && id & LARGE) {
		symbol[5 + length] = 0, narrows[id] = 1;
		next = (function)find_next(symbol + !(id & PROFILED));
	}
	__atomic_store_n(&nexts[id], next, __ATOMIC_RELEASE);
	return next;
}

/* pass_inner passes on a call that is made within another: by a tool, by the library, or by a function of the program's. */
static int pass_inner(const struct invocation *in)
{
	if (!POLLS && page->head.stage == RUNNING) {
		lock();
		page->head.steps++; /* the outer call may have been left by an exception */
		if (HAS(freed) || HAS(closed))
			forget_comm(subject(in));
		if ((HAS(dest) || HAS(source)) && shapes[me.slot->calls[me.slot->count % RECENT].op].role >= ALL) /* the outer call does not count it */
			page->comms[find_comm(subject(in))].lossy = 1;
		unlock();
	}
	return forward(in);
}

static inline struct call *next_call(const struct invocation *in, struct thread *t)
{
	struct call *call = &t->calls[t->count % RECENT];
	*call = (struct call){.op = in->shape->op, .dest = NOBODY, .source = NOBODY, .root = NOBODY, .bytes = -1, .caller = in->caller};
	return call;
}

static int record(struct invocation *in)
{
	struct thread *t = me.slot ? me.slot : take_thread_slot();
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
	case INIT:
		return initialize(in, t, call);
	case FINALIZE:
		return finalize(in, t, call);
	default:
		return take_part(in, t, call);
	}
}

/* Wrappers take the six arguments that come in registers, and the address of the others. */
#define ARGUMENTS word a, word b, word c, word d, word e, word f
#define PASSED a, b, c, d, e, f

/* invoke serves any call at any time. */
static RARE int invoke(ARGUMENTS, int id, const word *rest, void *caller)
{
	enum { ERROR_IN_COUNT = 2, INTERNAL_ERROR = 16 };
	struct invocation invocation, *in = &invocation;
	in->shape = &shapes[id / FORMS], in->large = (id & LARGE) != 0;
	if (!(in->next = __atomic_load_n(&nexts[id], __ATOMIC_ACQUIRE)) && !(in->next = learn(id)))
		return INTERNAL_ERROR;
	in->caller = (word)caller, in->memory = NULL;
	in->args[0] = 0, in->args[1] = a, in->args[2] = b, in->args[3] = c, in->args[4] = d, in->args[5] = e, in->args[6] = f;
	for (int i = 6; i < in->shape->arity; i++)
		in->args[i + 1] = ((const volatile word *)rest)[i - 6];

	int error;
	if (in->shape->role == INIT && !page && !me.inside)
		page = open_page();
	if (narrows[id] && !narrow(in)) {
		error = ERROR_IN_COUNT;
	} else if (in->shape->role == FREE_TYPE) {
		error = forward(in);
		__atomic_add_fetch(&things_freed, 1, __ATOMIC_RELAXED);
	} else if (page && me.inside) {
		error = pass_inner(in);
	} else if (page && page->head.stage != FINALIZED && (page->head.stage != STARTING || in->shape->role == INIT)) {
		me.inside = 1;
		error = record(in);
		me.inside = 0;
	} else {
		error = forward(in);
		in->memory = HAS(request) ? NULL : in->memory; /* the library may still read it */
	}
	if (in->memory)
		free(in->memory);
	return error;
}

#include "frequent.h"

#define EXPORT __attribute__((visibility("default")))
#define STUB(symbol, id)                                                                                \
	EXPORT int symbol(ARGUMENTS)                                                                    \
	{                                                                                               \
		return WAY_OF((id) & ~PROFILED)(PASSED, id, __builtin_dwarf_cfa(), __builtin_return_address(0)); \
	}
#define CALL(name, ...) STUB(MPI_##name, OP_##name * FORMS) STUB(PMPI_##name, OP_##name * FORMS + PROFILED)
#define WIDE(name, ...) CALL(name) STUB(MPI_##name##_c, OP_##name * FORMS + LARGE) STUB(PMPI_##name##_c, OP_##name * FORMS + LARGE + PROFILED)
#include "calls.h"

/* AddressSanitizer would refuse to run behind a preloaded library. A program's own function of this name wins. */
EXPORT const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
