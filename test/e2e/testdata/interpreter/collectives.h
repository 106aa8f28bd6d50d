/* Collective steps. One that names a request is nonblocking. */
#pragma once
#include "requests.h"

static int size_of(MPI_Comm comm)
{
	int size;
	MPI_Comm_size(comm, &size);
	return size;
}

static int contribution(int rank, int index) { return 100003 * (rank + 1) + index; }

static int sum_of_first(int ranks, int index)
{
	int sum = 0;
	for (int rank = 0; rank < ranks; rank++)
		sum += contribution(rank, index);
	return sum;
}

static void verify_collective(const Operation &operation, const MPI_Status &)
{
	const Step &s = *operation.step;
	int rank = rank_in(s.comm()), size = size_of(s.comm()), count = s.number("count"), root = s.number("root");
	auto want = [&](int length, auto value) {
		for (int i = 0; i < length; i++)
			s.check(operation.in[i] == value(i), "the data differ");
	};
	if (s.is("kind", "bcast") && rank != root)
		want(count, [&](int i) { return contribution(root, i); });
	else if (s.is("kind", "allreduce") || (s.is("kind", "reduce") && rank == root))
		want(count, [&](int i) { return sum_of_first(size, i); });
	else if (s.is("kind", "scan"))
		want(count, [&](int i) { return sum_of_first(rank + 1, i); });
	else if (s.is("kind", "allgather") || (s.is("kind", "gather") && rank == root))
		want(size * count, [&](int i) { return contribution(i / count, i % count); });
	else if (s.is("kind", "scatter"))
		want(count, [&](int i) { return contribution(root, rank * count + i); });
	else if (s.is("kind", "alltoall"))
		want(size * count, [&](int i) { return contribution(i / count, rank * count + i % count); });
}

/* The routine that the operator runs when it is next called, or 0. */
static int operator_routine;

static void add(void *in, void *inout, int *count, MPI_Datatype *)
{
	int routine = operator_routine;
	operator_routine = 0;
	if (routine)
		run(routine);
	for (int i = 0; i < *count; i++)
		((int *)inout)[i] += ((int *)in)[i];
}

static void collective(const Step &s)
{
	MPI_Comm comm = s.comm();
	int rank = rank_in(comm), count = s.number("count"), root = s.number("root"), room = count * size_of(comm);
	int *out = integers(room), *in = integers(room);
	for (int i = 0; i < room; i++)
		out[i] = contribution(rank, i);
	MPI_Op op = MPI_SUM;
	if (s.find("operator")) {
		operator_routine = s.number("operator");
		MPI_Op_create(add, true, &op);
	}

	Operation operation = {&s, out, in, MPI_REQUEST_NULL, verify_collective};
#define KIND(kind, blocking, nonblocking, ...) \
	if (s.is("kind", kind)) \
		s.find("request") ? nonblocking(__VA_ARGS__, &operation.request) : CALL(s, blocking)(__VA_ARGS__)
	KIND("barrier", MPI_Barrier, MPI_Ibarrier, comm);
	KIND("bcast", MPI_Bcast, MPI_Ibcast, rank == root ? out : in, count, MPI_INT, root, comm);
	KIND("reduce", MPI_Reduce, MPI_Ireduce, out, in, count, MPI_INT, op, root, comm);
	KIND("allreduce", MPI_Allreduce, MPI_Iallreduce, out, in, count, MPI_INT, op, comm);
	KIND("scan", MPI_Scan, MPI_Iscan, out, in, count, MPI_INT, op, comm);
	KIND("gather", MPI_Gather, MPI_Igather, out, count, MPI_INT, in, count, MPI_INT, root, comm);
	KIND("scatter", MPI_Scatter, MPI_Iscatter, out, count, MPI_INT, in, count, MPI_INT, root, comm);
	KIND("allgather", MPI_Allgather, MPI_Iallgather, out, count, MPI_INT, in, count, MPI_INT, comm);
	KIND("alltoall", MPI_Alltoall, MPI_Ialltoall, out, count, MPI_INT, in, count, MPI_INT, comm);
#undef KIND

	if (s.find("request"))
		operation_of(s) = operation;
	else
		verify_collective(operation, MPI_Status());
	if (s.find("operator"))
		MPI_Op_free(&op);
}
