// Makes the errors that its arguments name, on two ranks. A comment names each line that a report must give.
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
static int rank, x[8], y[8];
static MPI_Request request, other;

static void add(void *in, void *out, int *count, MPI_Datatype *type) {}

static void exchange(void) {
    MPI_Send(x, 1, MPI_INT, 1 - rank, 7, WORLD); // exchange
    MPI_Recv(y, 1, MPI_INT, 1 - rank, 7, WORLD, MPI_STATUS_IGNORE);
}

static void isend(void) {
    MPI_Isend(x, 1, MPI_INT, 1 - rank, 7, WORLD, &request); // isend
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Recv(y, 1, MPI_INT, 1 - rank, 7, WORLD, MPI_STATUS_IGNORE);
}

static void broadcast(void) {
    if (rank == 1) MPI_Recv(y, 1, MPI_INT, 0, 7, WORLD, MPI_STATUS_IGNORE); // broadcast-other
    MPI_Bcast(x, 1, MPI_INT, 0, WORLD); // broadcast
    if (rank == 0) MPI_Ssend(x, 1, MPI_INT, 1, 7, WORLD);
}

static void calls(void) {
    if (rank == 0) MPI_Bcast(x, 1, MPI_INT, 0, WORLD); // calls
    else MPI_Reduce(x, y, 1, MPI_INT, MPI_SUM, 0, WORLD); // calls-other
}

static void roots(void) { MPI_Bcast(x, 1, MPI_INT, rank, WORLD); } // roots

static void sizes(void) { MPI_Gather(x, 2 - rank, MPI_INT, y, 2, MPI_INT, 0, WORLD); } // sizes

static void pairs(void) {
    MPI_Gatherv(x, 1, MPI_INT, y, (int[]){1, 2}, (int[]){0, 4}, MPI_INT, 0, WORLD); // pairs
}

static void skipped(void) {
    if (rank == 0) MPI_Bcast(x, 1, MPI_INT, 0, WORLD); // skipped
}

static void subset(void) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 0) MPI_Bcast(x, 1, MPI_INT, 0, comm); // subset
    MPI_Comm_free(&comm);
}

static void operators(void) {
    for (int i = 0; i < 3; i++) MPI_Allreduce(x, y, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, WORLD); // operators
}

static void reduce(int count, MPI_Op op) { MPI_Allreduce(x, y, count, MPI_INT, op, WORLD); } // wrapped

static void wrapped(void) {
    reduce(1, rank ? MPI_MAX : MPI_SUM);
    sleep(1);
    reduce(1 + rank, MPI_SUM);
}

static void copied(void) {
    MPI_Comm comm;
    MPI_Comm_idup(WORLD, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}

static void hidden(void) { MPI_Bcast(x, rank ? 1 : 4, rank ? rank > 1 ? MPI_INT : MPI_FLOAT : MPI_BYTE, 0, WORLD); } // hidden

static void numbers(void) {
    MPI_Ibcast(x, 1, rank ? MPI_FLOAT : MPI_INT, 0, WORLD, &request); // numbers
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void types(void) {
    MPI_Datatype mixed;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){MPI_INT, MPI_FLOAT}, &mixed);
    MPI_Type_commit(&mixed);
    if (rank == 0) MPI_Send(x, 2, mixed, 1, 7, WORLD); // types
    else MPI_Recv(y, 8, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE); // types-other
    MPI_Type_free(&mixed);
}

static void unreceived(void) {
    if (rank == 0) MPI_Send(x, 1, MPI_INT, 1, 7, WORLD); // unreceived
}

static void dropped(void) {
    static char room[1000];
    MPI_Buffer_attach(room, sizeof room);
    if (rank == 0) MPI_Bsend(x, 1, MPI_INT, 1, 9, WORLD); // dropped
}

static void pending(void) {
    if (rank == 0) MPI_Irecv(y + 7, 1, MPI_INT, 1, 8, WORLD, &other); // pending
}

static void overwritten(void) {
    for (int i = 0; i < 2; i++) {
        if (rank == 0) MPI_Isend(x + 7, 1, MPI_INT, 1, 7, WORLD, &request); // overwritten
        else MPI_Recv(y, 1, MPI_INT, 0, 7, WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void changed(void) {
    MPI_Isend(x, 2, MPI_INT, 1 - rank, 7, WORLD, &request); // changed
    x[1]++;
    MPI_Recv(y, 2, MPI_INT, 1 - rank, 7, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void overlap(void) {
    MPI_Request both[2];
    MPI_Irecv(y, 2, MPI_INT, 1 - rank, 1, WORLD, &both[0]); // overlap-other
    MPI_Irecv(y + 1, 2, MPI_INT, 1 - rank, 2, WORLD, &both[1]); // overlap
    for (int tag = 1; tag <= 2; tag++) MPI_Send(x, 2, MPI_INT, 1 - rank, tag, WORLD);
    MPI_Waitall(2, both, (MPI_Status[2]){0});
}

static void leaks(void) {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Group group;
    MPI_Op op;
    MPI_Comm_split(WORLD, 0, 0, &comm); // leaks
    MPI_Type_vector(2, 1, 2, MPI_INT, &type); // leaks-type
    MPI_Comm_group(WORLD, &group); // leaks-group
    MPI_Op_create(add, 1, &op); // leaks-op
}

static void handles(void) {
    MPI_Win window;
    MPI_File file;
    MPI_Win_create(x, sizeof x, 1, MPI_INFO_NULL, WORLD, &window); // handles
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file); // handles-file
}

static void deadlock(void) { MPI_Recv(y, 1, MPI_INT, 1 - rank, 7, WORLD, MPI_STATUS_IGNORE); }

static void barriers(void) {
    for (int i = 0; i < 40; i++, usleep(100000)) MPI_Barrier(WORLD);
}

int main(int argc, char **argv) {
#define ERROR(name) {#name, name}
    const struct {
        const char *name;
        void (*make)(void);
    } errors[] = {
        ERROR(exchange), ERROR(isend), ERROR(broadcast), ERROR(calls), ERROR(roots), ERROR(sizes), ERROR(pairs),
        ERROR(skipped), ERROR(subset), ERROR(operators), ERROR(numbers), ERROR(types), ERROR(unreceived),
        ERROR(dropped), ERROR(pending), ERROR(overwritten), ERROR(changed), ERROR(overlap), ERROR(leaks),
        ERROR(handles), ERROR(deadlock), ERROR(barriers), ERROR(wrapped), ERROR(copied), ERROR(hidden),
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    for (int arg = 1; arg < argc; arg++)
        for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
            if (!strcmp(argv[arg], errors[i].name)) errors[i].make();
    MPI_Finalize();
    return strcmp(argv[argc - 1], "fail") ? 0 : 5;
}
