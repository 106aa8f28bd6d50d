// A correct program for any number of ranks, which does what a checker might take for an error.
#include <mpi.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

static int rank, size, next, previous;

// Receives complete in another order than they were posted in, with wildcards among them, and with other types.
static void out_of_order(MPI_Comm comm) {
    int number;
    double real, reals[3];
    MPI_Request receives[3], sends[3];
    MPI_Status statuses[3];
    MPI_Irecv(&number, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &receives[0]);
    MPI_Irecv(&real, 1, MPI_DOUBLE, previous, 1, comm, &receives[1]);
    MPI_Irecv(reals, 3, MPI_DOUBLE, previous, MPI_ANY_TAG, comm, &receives[2]);
    MPI_Isend(&rank, 1, MPI_INT, next, 1, comm, &sends[0]);
    MPI_Isend((double[]){1}, 1, MPI_DOUBLE, next, 1, comm, &sends[1]);
    MPI_Isend((double[]){1, 2}, 2, MPI_DOUBLE, next, 1, comm, &sends[2]);
    for (int i = 2; i >= 0; i--) MPI_Wait(&receives[i], MPI_STATUS_IGNORE);
    MPI_Waitall(3, sends, statuses);
}

// Equal signatures in other layouts, receives that interleave, and a type that is freed while it is in use.
static void layouts(MPI_Comm comm) {
    int64_t mine[8] = {0}, grid[8];
    MPI_Datatype column, pair;
    MPI_Request requests[3];
    MPI_Status statuses[3];
    MPI_Type_vector(4, 1, 2, MPI_INT64_T, &column);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_LONG, MPI_LONG_LONG}, &pair);
    MPI_Type_commit(&column);
    MPI_Type_commit(&pair);
    MPI_Irecv(grid, 1, column, previous, 1, comm, &requests[0]);
    MPI_Irecv(grid + 1, 1, column, previous, 2, comm, &requests[1]);
    MPI_Isend(mine, 1, column, next, 1, comm, &requests[2]);
    mine[1] = 5; // It lies in a gap.
    MPI_Send(mine, 2, pair, next, 2, comm);
    MPI_Waitall(3, requests, statuses);
    MPI_Isend(mine, 1, column, next, 3, comm, &requests[0]);
    MPI_Type_free(&column);
    MPI_Recv(grid, 64, MPI_BYTE, previous, 3, comm, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Bcast(mine, rank ? 2 : 1, rank ? MPI_LONG : pair, 0, comm);
    MPI_Type_free(&pair);
}

// Handles are copied out of one variable, requests are freed, cancelled and reused, and a probe takes a message.
static void requests(MPI_Comm comm) {
    int got[2], done = 0, index;
    MPI_Request one, kept[2];
    MPI_Status statuses[2];
    MPI_Message message;
    for (int i = 0; i < 2; i++) {
        MPI_Irecv(&got[i], 1, MPI_INT, previous, i, comm, &one);
        kept[i] = one;
    }
    MPI_Isend(&rank, 1, MPI_INT, next, 0, comm, &one);
    MPI_Request_free(&one);
    MPI_Send_init(&rank, 1, MPI_INT, next, 1, comm, &one);
    for (int round = 0; round < 2; round++) {
        MPI_Start(&one);
        if (round == 0) {
            MPI_Waitany(2, kept, &index, MPI_STATUS_IGNORE);
            while (!done) MPI_Testall(2, kept, &done, statuses);
        } else {
            MPI_Mprobe(previous, 1, comm, &message, MPI_STATUS_IGNORE);
            MPI_Mrecv(got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
        }
        MPI_Wait(&one, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&one);
    MPI_Irecv(got, 1, MPI_INT, MPI_ANY_SOURCE, 99, comm, &one);
    MPI_Cancel(&one);
    MPI_Wait(&one, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(got, 2, MPI_INT, next, 4, previous, 4, comm, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&rank, 1, MPI_INT, rank + 1 < size ? next : MPI_PROC_NULL, 5, got, 1, MPI_INT,
                 rank ? previous : MPI_PROC_NULL, 5, comm, MPI_STATUS_IGNORE);
}

// Requests that are complete from the start share one handle, and a type repeats as many bytes as it leaves out.
static void reused_buffers(MPI_Comm comm) {
    int data[3] = {0}, got[3];
    MPI_Request one, kept[2];
    MPI_Datatype repeating;
    for (int i = 0; i < 2; i++) {
        MPI_Iallreduce(&data[i], &got[i], 1, MPI_INT, MPI_SUM, MPI_COMM_SELF, &one);
        kept[i] = one;
    }
    for (int i = 0; i < 2; i++) {
        MPI_Wait(&kept[i], MPI_STATUS_IGNORE);
        data[i]++;
    }
    MPI_Type_create_indexed_block(3, 1, (int[]){0, 0, 2}, MPI_INT, &repeating);
    MPI_Type_commit(&repeating);
    MPI_Isend(data, 1, repeating, next, 6, comm, &one);
    data[1]++;
    MPI_Recv(got, 3, MPI_INT, previous, 6, comm, MPI_STATUS_IGNORE);
#if MPI_VERSION > 4 || MPI_VERSION == 4 && MPI_SUBVERSION > 0
    for (int done = 0; !done;) MPI_Request_get_status_all(1, &one, &done, (MPI_Status[1]){0});
    data[0]++;
#endif
    MPI_Wait(&one, MPI_STATUS_IGNORE);
    MPI_Type_free(&repeating);
}

static jmp_buf recovery;

static void leave_call(MPI_Comm *comm, int *error, ...) { longjmp(recovery, 1); }

// An error handler leaves a receive, as a C++ exception would, and the buffer is used again.
static void recover(void) {
    static int got;
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Datatype uncommitted;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_create_errhandler(leave_call, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Type_contiguous(1, MPI_INT, &uncommitted);
    if (!setjmp(recovery)) MPI_Recv(&got, 1, uncommitted, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &got, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Type_free(&uncommitted);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&comm);
}

// Arguments that do not count on a rank are nonsense there.
static void collectives(MPI_Comm comm) {
    int *counts = malloc(size * sizeof(int)), *starts = malloc(size * sizeof(int));
    int *all = calloc(size * size, sizeof(int)), *more = calloc(size * size, sizeof(int)), done = 0;
    MPI_Request request;
    for (int i = 0; i < size; i++) counts[i] = i, starts[i] = i * size;
    if (rank == 0) MPI_Gather(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, all, 1, MPI_INT, 0, comm);
    else MPI_Gather(&rank, 1, MPI_INT, NULL, 7, MPI_DATATYPE_NULL, 0, comm);
    if (rank == 0) MPI_Scatterv(all, counts, starts, MPI_INT, MPI_IN_PLACE, 9, MPI_FLOAT, 0, comm);
    else MPI_Scatterv(NULL, NULL, NULL, MPI_DATATYPE_NULL, more, rank, MPI_INT, 0, comm);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, counts, starts, MPI_INT, comm);
    MPI_Reduce_scatter(all, more, counts, MPI_INT, MPI_SUM, comm);
    int *mine = malloc(size * sizeof(int));
    for (int i = 0; i < size; i++) mine[i] = rank;
    MPI_Ialltoallv(all, counts, starts, MPI_INT, more, mine, starts, MPI_INT, comm, &request);
    while (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Iallreduce(MPI_IN_PLACE, all, 1, MPI_INT, MPI_SUM, comm, &request);
    MPI_Barrier(comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// It runs within MPI_Finalize.
static int clean_up(MPI_Comm self, int key, void *comm, void *extra) {
    out_of_order(*(MPI_Comm *)comm);
    MPI_Barrier(*(MPI_Comm *)comm);
    return MPI_Comm_free(comm);
}

// It runs later still.
static int free_last(MPI_Comm world, int key, void *type, void *extra) { return MPI_Type_free(type); }

int main(int argc, char **argv) {
    static MPI_Datatype last;
    static MPI_Comm comms[3];
    MPI_Request request;
    MPI_File file;
    int key;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    comms[0] = MPI_COMM_WORLD;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comms[1]);
    MPI_Comm_idup(comms[1], &comms[2], &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 3; i++) {
        MPI_Comm_rank(comms[i], &rank);
        next = (rank + 1) % size, previous = (rank + size - 1) % size;
        void (*const parts[])(MPI_Comm) = {out_of_order, layouts, reused_buffers, requests, collectives};
        for (int part = 0; part < 5; part++) {
            parts[part](comms[i]);
            MPI_Barrier(comms[i]);
        }
    }
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 4 * rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Comm_free(&comms[1]);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &comms[2]);
#if OMPI_MAJOR_VERSION < 5 // Open MPI 5 never runs it.
    MPI_Type_dup(MPI_INT, &last);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_last, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, &last);
#endif
    if (argc > 1) recover();
    MPI_Finalize();
    if (rank == 0) puts("right");
    return 0;
}
