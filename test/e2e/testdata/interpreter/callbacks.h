/* Steps in which the library calls the program: attribute functions and error handlers. */
#pragma once
#include <setjmp.h>

#include "script.h"

static int on_copy(MPI_Comm, int, void *step, void *, void *, int *copied)
{
	run(((const Step *)step)->number("routine"));
	*copied = false;
	return MPI_SUCCESS;
}

static int on_delete(MPI_Comm, int, void *, void *step)
{
	run(((const Step *)step)->number("routine"));
	return MPI_SUCCESS;
}

/* Runs a routine inside MPI_Comm_dup or MPI_Comm_free, or arranges for MPI_Finalize to run it. */
static void callback(const Step &s)
{
	int key;
	if (s.is("in", "dup"))
		MPI_Comm_create_keyval(on_copy, MPI_COMM_NULL_DELETE_FN, &key, (void *)&s);
	else
		MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, (void *)&s);
	if (s.is("in", "finalize")) {
		MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
		return;
	}
	MPI_Comm original, copy;
	MPI_Comm_dup(MPI_COMM_SELF, &original);
	MPI_Comm_set_attr(original, key, nullptr);
	MPI_Comm_dup(original, &copy);
	MPI_Comm_free(&copy);
	MPI_Comm_free(&original);
}

static const Step *failing;
static jmp_buf recovery;
static bool handled;

static void on_error(MPI_Comm *, int *code, ...)
{
	handled = true;
	run(failing->number("handler"));
	if (failing->is("recovery", "throw"))
		throw *code;
	if (failing->is("recovery", "longjmp"))
		longjmp(recovery, 1);
}

static int bad_call(const Step &s)
{
	int data[2] = {}, peer = s.number("peer"), tag = s.number("tag");
	if (s.is("call", "send"))
		return MPI_Send(data, -1, MPI_INT, peer, tag, s.comm());
	if (s.is("call", "bcast"))
		return MPI_Bcast(data, -1, MPI_INT, peer, s.comm());
	return MPI_Recv(data, s.is("call", "truncated") ? 1 : -1, MPI_INT, peer, tag, s.comm(), MPI_STATUS_IGNORE);
}

/* Makes a call that fails, and recovers from that. */
static void fail(const Step &s)
{
	MPI_Errhandler handler = MPI_ERRORS_RETURN;
	if (!s.is("recovery", "errors_return"))
		MPI_Comm_create_errhandler(on_error, &handler);
	MPI_Comm_set_errhandler(s.comm(), handler);
	failing = &s;
	handled = false;
	if (setjmp(recovery) == 0) {
		try {
			int code = bad_call(s); /* MPICH returns MPI_SUCCESS once a handler has run. */
			s.check(code != MPI_SUCCESS || handled, "the call did not fail");
		} catch (int) {
		}
	}
	MPI_Comm_set_errhandler(s.comm(), MPI_ERRORS_ARE_FATAL);
}
