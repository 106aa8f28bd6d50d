/* Makes the calls that the recorder wraps, and checks their results. With an argument it then deadlocks,
 * which can be proven only if the recorder has kept count. */
#include <assert.h>
#include <string.h>

#include "hangs/hang.h"

#define IGNORE MPI_STATUS_IGNORE
#define ONE(buffer) buffer, 1, MPI_INT
/* GIVES makes a collective in both its forms. */
#define GIVES(test, blocking, nonblocking, ...) \
	(clear(), blocking(__VA_ARGS__), assert(test), clear(), nonblocking(__VA_ARGS__, &r[0]), \
		MPI_Wait(&r[0], IGNORE), assert(test))

static MPI_Request r[64];
static MPI_Status statuses[64];
static int flag, count, indices[64], ones[] = {1, 1, 1}, offsets[] = {0, 1, 2}, ranks[] = {0, 1, 2};

static void clear(void) { memset(in, -1, 16); }
static void came(void) { assert(*in == left), clear(); }

static void messages(void)
{
	static char room[4096];
	int (*const sends[])(const void *, int, MPI_Datatype, int, int, MPI_Comm) = {MPI_Send, MPI_Ssend,
		MPI_Bsend, MPI_Rsend};
	int (*const starts[])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {
		MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend, MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
	MPI_Buffer_attach(room, sizeof room);
	for (int i = 0; i < 12; i++) {
		MPI_Irecv(ONE(in), i % 2 ? left : MPI_ANY_SOURCE, i % 3 ? i : MPI_ANY_TAG, WORLD, &r[0]);
		MPI_Barrier(WORLD);
		r[1] = MPI_REQUEST_NULL;
		i < 4 ? sends[i](ONE(&rank), right, i, WORLD) : starts[i - 4](ONE(&rank), right, i, WORLD, &r[1]);
		if (i >= 8)
			MPI_Start(&r[1]);
		switch (i % 6) {
		case 0: MPI_Waitall(2, r, statuses), assert(statuses[0].MPI_SOURCE == left && statuses[0].MPI_TAG == i); break;
		case 1: do MPI_Waitany(2, r, &count, IGNORE); while (count != MPI_UNDEFINED); break;
		case 2: do MPI_Waitsome(2, r, &count, indices, statuses); while (count != MPI_UNDEFINED); break;
		case 3: do MPI_Testall(2, r, &flag, statuses); while (!flag); break;
		case 4: do MPI_Testany(2, r, &count, &flag, IGNORE); while (!flag || count != MPI_UNDEFINED); break;
		case 5: do MPI_Testsome(2, r, &count, indices, statuses); while (count != MPI_UNDEFINED); break;
		}
		if (came(), i >= 8)
			MPI_Request_free(&r[1]);
	}
	MPI_Sendrecv(ONE(&rank), right, 1, ONE(in), MPI_ANY_SOURCE, 1, WORLD, IGNORE), came();
	*in = rank, MPI_Sendrecv_replace(ONE(in), right, 2, left, MPI_ANY_TAG, WORLD, IGNORE), came();
	MPI_Sendrecv(ONE(&rank), MPI_PROC_NULL, 0, ONE(in), MPI_PROC_NULL, 0, WORLD, IGNORE);

	MPI_Message message;
	for (int i = 0; i < 40; i++)
		MPI_Isend(ONE(&rank), right, 100 + i, WORLD, &r[i]);
	MPI_Probe(left, 100, WORLD, IGNORE), MPI_Recv(ONE(in), left, 100, WORLD, IGNORE), came();
	do MPI_Iprobe(MPI_ANY_SOURCE, 101, WORLD, &flag, IGNORE); while (!flag);
	MPI_Mprobe(MPI_ANY_SOURCE, 101, WORLD, &message, IGNORE), MPI_Mrecv(ONE(in), &message, IGNORE), came();
	do MPI_Improbe(left, MPI_ANY_TAG, WORLD, &flag, &message, IGNORE); while (!flag);
	MPI_Mrecv(ONE(in), &message, IGNORE), came();
	MPI_Recv_init(ONE(in), left, MPI_ANY_TAG, WORLD, &r[40]);
	for (int i = 3; i < 40; i++) {
		MPI_Startall(1, &r[40]);
		do MPI_Test(&r[40], &flag, IGNORE); while (!flag);
		came();
	}
	do MPI_Request_get_status(r[0], &flag, IGNORE); while (!flag);
	MPI_Waitall(41, r, statuses), MPI_Request_free(&r[40]);
	MPI_Irecv(ONE(in), left, 999, WORLD, &r[0]), MPI_Cancel(&r[0]), MPI_Wait(&r[0], IGNORE);
}

static void collectives(void)
{
	MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
	int bytes[] = {0, 4, 8}, sum = 3;
	GIVES(1, MPI_Barrier, MPI_Ibarrier, WORLD);
	GIVES(rank == 1 || *in == 3, MPI_Bcast, MPI_Ibcast, ONE(rank == 1 ? &sum : in), 1, WORLD);
	GIVES(*in == rank, MPI_Scatter, MPI_Iscatter, ONE(ranks), ONE(in), 2, WORLD);
	GIVES(*in == rank, MPI_Scatterv, MPI_Iscatterv, ranks, ones, offsets, MPI_INT, ONE(in), 0, WORLD);
	GIVES(rank || in[2] == 2, MPI_Gather, MPI_Igather, ONE(&rank), ONE(in), 0, WORLD);
	GIVES(rank || in[2] == 2, MPI_Gatherv, MPI_Igatherv, ONE(&rank), in, ones, offsets, MPI_INT, 0, WORLD);
	GIVES(rank || *in == sum, MPI_Reduce, MPI_Ireduce, &rank, ONE(in), MPI_SUM, 0, WORLD);
	GIVES(*in == sum, MPI_Allreduce, MPI_Iallreduce, &rank, ONE(in), MPI_SUM, WORLD);
	GIVES(in[2] == 2, MPI_Allgather, MPI_Iallgather, ONE(&rank), ONE(in), WORLD);
	GIVES(in[2] == 2, MPI_Allgatherv, MPI_Iallgatherv, ONE(&rank), in, ones, offsets, MPI_INT, WORLD);
	GIVES(in[2] == rank, MPI_Alltoall, MPI_Ialltoall, ONE(ranks), ONE(in), WORLD);
	GIVES(in[2] == rank, MPI_Alltoallv, MPI_Ialltoallv, ranks, ones, offsets, MPI_INT, in, ones, offsets,
		MPI_INT, WORLD);
	GIVES(in[2] == rank, MPI_Alltoallw, MPI_Ialltoallw, ranks, ones, bytes, types, in, ones, bytes, types, WORLD);
	GIVES(*in == 3 * rank, MPI_Reduce_scatter, MPI_Ireduce_scatter, ranks, in, ones, MPI_INT, MPI_SUM, WORLD);
	GIVES(*in == 3 * rank, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, ranks, ONE(in), MPI_SUM, WORLD);
	GIVES(*in == rank + 1, MPI_Scan, MPI_Iscan, ones, ONE(in), MPI_SUM, WORLD);
	GIVES(!rank || *in == rank, MPI_Exscan, MPI_Iexscan, ones, ONE(in), MPI_SUM, WORLD);
}

static void communicators(void)
{
	MPI_Comm c[11];
	MPI_Group all;
	MPI_Comm_group(WORLD, &all);
	MPI_Comm_dup(WORLD, &c[0]);
	MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &c[1]);
	MPI_Comm_idup(WORLD, &c[2], &r[0]), MPI_Wait(&r[0], IGNORE);
	MPI_Comm_split(WORLD, rank > 0, rank, &c[3]);
	MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &c[4]);
	MPI_Comm_create(WORLD, all, &c[5]);
	MPI_Comm_create_group(WORLD, all, 1, &c[6]);
	MPI_Cart_create(WORLD, 1, &size, ones, 0, &c[7]);
	MPI_Cart_sub(c[7], ones, &c[8]);
	MPI_Intercomm_create(c[3], 0, WORLD, !rank, 5, &c[9]);
	MPI_Intercomm_merge(c[9], rank > 0, &c[10]);
	MPI_Neighbor_allgather(ONE(&rank), ONE(in), c[7]), came();
	MPI_Bcast(ONE(rank ? in : &size), rank ? 0 : MPI_ROOT, c[9]), assert(!rank || *in == size);
	for (int i = 0; i < 11; i++)
		MPI_Barrier(c[i]), MPI_Comm_free(&c[i]);
	for (int i = 0; i < 80; i++) /* so that slots are used again */
		MPI_Comm_dup(WORLD, c), MPI_Sendrecv(ONE(&rank), right, 0, ONE(in), left, 0, *c, IGNORE), came(),
			MPI_Comm_free(c);
}

static void windows_and_files(void)
{
	MPI_Win window;
	MPI_File file;
	MPI_Group all, before, after;
	int *cell;
	MPI_Comm_group(WORLD, &all), MPI_Group_incl(all, 1, &left, &before), MPI_Group_incl(all, 1, &right, &after);
	MPI_Win_allocate(64, sizeof *cell, MPI_INFO_NULL, WORLD, &cell, &window);
	*cell = rank;
	MPI_Win_fence(0, window), MPI_Get(ONE(in), left, 0, 1, MPI_INT, window),
		MPI_Win_fence(MPI_MODE_NOSUCCEED, window), came();
	MPI_Win_post(after, 0, window), MPI_Win_start(before, 0, window), MPI_Get(ONE(in), left, 0, 1, MPI_INT, window);
	MPI_Win_complete(window), MPI_Win_wait(window), came();
	MPI_Barrier(WORLD);
	MPI_Win_lock(MPI_LOCK_SHARED, left, 0, window), MPI_Get(ONE(in), left, 0, 1, MPI_INT, window),
		MPI_Win_flush(left, window), came();
	MPI_Win_unlock(left, window), MPI_Win_free(&window);

	MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
	MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
	MPI_File_write_at_all(file, rank, ONE(&rank), IGNORE), MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file);
	MPI_File_read_at(file, left, ONE(in), IGNORE), came();
	MPI_File_close(&file);
}

int main(int argc, char **argv)
{
	start(MPI_THREAD_SINGLE);
	messages(), collectives(), communicators(), windows_and_files();
	if (rank == 0)
		puts("right"), fflush(stdout);
	if (argc > 1)
		MPI_Recv(ONE(in), left, MPI_ANY_TAG, WORLD, IGNORE); /* HERE */
	return MPI_Finalize();
}
