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

#include "page.h"
#include "parameters.h"
#include "library.h"
#include "tables.h"
#include "messages.h"
#include "collectives.h"
#include "epochs.h"
#include "life.h"

#define WIDE CALL
enum op {
#define CALL(name, role, parameters) OP_##name,
#include "calls.h"
#undef CALL
	OPS
};

static const struct {
	char name[28], parameters[59];
	uint8_t role;
} table[] = {
#define CALL(name, role, parameters) {#name, parameters, role},
#include "calls.h"
#undef CALL
};
#undef WIDE

/* The forms of a call. A tool's MPI_x calls PMPI_x, and so do some Fortran bindings. */
enum { PROFILED = 1, LARGE = 2, FORMS = 4 };

static struct shape shapes[OPS * FORMS];

static const struct shape *learn(int id)
{
	struct shape shape = {.op = id / FORMS, .role = table[id / FORMS].role, .large = (id & LARGE) != 0};
	char symbol[40] = "PMPI_";
	size_t length = strlen(table[shape.op].name);
	read_parameters(&shape, table[shape.op].parameters);
	memcpy(symbol + 5, table[shape.op].name, length);
	memcpy(symbol + 5 + length, "_c", 2 * shape.large);
	function next = (function)find_next(symbol + !(id & PROFILED));
	if (!next && shape.large) {
		symbol[5 + length] = 0, shape.narrow = 1;
		next = (function)find_next(symbol + !(id & PROFILED));
	}
	/* Threads that come at once write the same bytes. */
	memcpy(&shapes[id].op, &shape.op, sizeof shape - offsetof(struct shape, op));
	__atomic_store_n(&shapes[id].next, next, __ATOMIC_RELEASE);
	return &shapes[id];
}

/* pass_inner passes on a call that is made within another: by a tool, by the library, or by a function of the program's. */
static int pass_inner(const struct invocation *in)
{
	if (!in->shape->polls && page->head.stage == RUNNING) {
		lock();
		page->head.steps++; /* the outer call may have been left by an exception */
		if (HAS(freed) || HAS(closed))
			forget_comm(subject(in));
		unlock();
	}
	return forward(in);
}

static inline int record(struct invocation *in)
{
	struct thread *t = me.slot ? me.slot : take_thread_slot();
	struct call *call = &t->calls[t->count % RECENT];
	*call = (struct call){.op = in->shape->op, .dest = NOBODY, .source = NOBODY, .root = NOBODY, .bytes = -1, .caller = in->caller};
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

/* invoke takes the six arguments that come in registers, and the address of the others. */
static __attribute__((noinline)) int invoke(word a, word b, word c, word d, word e, word f, int id, const word *rest, void *caller)
{
	enum { ERROR_IN_COUNT = 2, INTERNAL_ERROR = 16 };
	struct invocation invocation, *in = &invocation;
	in->shape = __atomic_load_n(&shapes[id].next, __ATOMIC_ACQUIRE) ? &shapes[id] : learn(id);
	if (!in->shape->next)
		return INTERNAL_ERROR;
	in->caller = (word)caller, in->memory = NULL;
	in->args[0] = 0, in->args[1] = a, in->args[2] = b, in->args[3] = c, in->args[4] = d, in->args[5] = e, in->args[6] = f;
	for (int i = 6; i < in->shape->arity; i++)
		in->args[i + 1] = ((const volatile word *)rest)[i - 6];

	int error;
	if (in->shape->role == INIT && !page && !me.inside)
		page = open_page();
	if (in->shape->narrow && !narrow(in)) {
		error = ERROR_IN_COUNT;
	} else if (in->shape->role == FREE_TYPE) {
		error = forward(in);
		__atomic_add_fetch(&types_freed, 1, __ATOMIC_RELAXED);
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

#define EXPORT __attribute__((visibility("default")))
#define STUB(symbol, id)                                                                               \
	EXPORT int symbol(word a, word b, word c, word d, word e, word f)                              \
	{                                                                                              \
		return invoke(a, b, c, d, e, f, id, __builtin_dwarf_cfa(), __builtin_return_address(0)); \
	}
#define CALL(name, role, parameters) STUB(MPI_##name, OP_##name * FORMS) STUB(PMPI_##name, OP_##name * FORMS + PROFILED)
#define WIDE(name, role, parameters) \
	CALL(name, , ) STUB(MPI_##name##_c, OP_##name * FORMS + LARGE) STUB(PMPI_##name##_c, OP_##name * FORMS + LARGE + PROFILED)
#include "calls.h"

/* AddressSanitizer would refuse to run behind a preloaded library. A program's own function of this name wins. */
EXPORT const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
