/* Steps that make and free communicators. */
#pragma once
#include "requests.h"

static MPI_Comm *new_comm(const Step &s) { return &comms[s.number("new")]; }

static void dup_step(const Step &s)
{
	if (s.find("request"))
		MPI_Comm_idup(s.comm(), new_comm(s), &operation_of(s).request);
	else
		MPI_Comm_dup(s.comm(), new_comm(s));
}

static void split(const Step &s) { MPI_Comm_split(s.comm(), s.number("color"), s.number("key"), new_comm(s)); }

static void intercomm(const Step &s)
{
	MPI_Intercomm_create(s.comm(), 0, comms[s.number("peers")], s.number("leader"), s.number("tag"), new_comm(s));
}

static void merge(const Step &s) { MPI_Intercomm_merge(s.comm(), s.number("high"), new_comm(s)); }

static void comm_free(const Step &s) { MPI_Comm_free(&comms[s.number("comm")]); }
