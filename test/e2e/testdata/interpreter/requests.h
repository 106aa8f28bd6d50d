/* Operations that are under way, and the ways of completing them. */
#pragma once
#include "script.h"

/* An Operation is a send, a receive or a collective, with its buffers. They are never freed. */
struct Operation {
	const Step *step;
	int *out, *in;
	MPI_Request request;
	void (*verify)(const Operation &, const MPI_Status &);
};

static Operation operations[MOST];

static Operation &operation_of(const Step &s) { return operations[s.number("request")]; }

static int *integers(long count) { return (int *)calloc(count + 1, sizeof(int)); }

static void start(const Step &s) { MPI_Start(&operation_of(s).request); }

static void request_free(const Step &s) { MPI_Request_free(&operation_of(s).request); }

static void cancel(const Step &s)
{
	MPI_Status status;
	int cancelled;
	MPI_Cancel(&operation_of(s).request);
	MPI_Wait(&operation_of(s).request, &status);
	MPI_Test_cancelled(&status, &cancelled);
	s.check(cancelled, "the receive was not cancelled");
}

/* Completes some of the requests. Returns how many, and gives their indices and statuses. */
static int complete_some(const Step &s, int count, int finished, MPI_Request *requests, int *indices,
                         MPI_Status *statuses)
{
	int done = 1;
	if (s.is("how", "each")) {
		indices[0] = finished;
		MPI_Wait(&requests[finished], statuses);
	} else if (s.is("how", "all")) {
		for (done = 0; done < count; done++)
			indices[done] = done;
		MPI_Waitall(count, requests, statuses);
	} else if (s.is("how", "some")) {
		MPI_Waitsome(count, requests, &done, indices, statuses);
	} else if (s.is("how", "test")) {
		MPI_Testsome(count, requests, &done, indices, statuses);
	} else {
		MPI_Waitany(count, requests, indices, statuses);
	}
	return done;
}

/* Completes all the requests that a step lists, or with how=one only the first to finish. */
static void wait_step(const Step &s)
{
	enum { LONGEST = 16 };
	Operation *listed[LONGEST];
	MPI_Request requests[LONGEST];
	MPI_Status statuses[LONGEST];
	int count = 0, indices[LONGEST];
	for (char *next = (char *)s.find("requests") - 1; *next; count++) {
		s.check(count < LONGEST, "the list is too long");
		listed[count] = &operations[strtol(next + 1, &next, 10)];
		requests[count] = listed[count]->request;
	}
	for (int finished = 0; finished < (s.is("how", "one") ? 1 : count);) {
		int done = complete_some(s, count, finished, requests, indices, statuses);
		s.check(done != MPI_UNDEFINED, "a request has gone");
		for (int i = 0; i < done; i++) {
			Operation &operation = *listed[indices[i]];
			operation.request = requests[indices[i]];
			if (operation.verify)
				operation.verify(operation, statuses[i]);
		}
		finished += done;
	}
}
