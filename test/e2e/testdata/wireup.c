/* Uses one service of the launcher, named by the first argument, and prints what came of it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size;

static int sum_over(MPI_Comm comm, int value)
{
	MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
	return value;
}

static void split(void)
{
	MPI_Comm half;

	MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
	printf("rank %d: sum %d\n", rank, sum_over(half, rank));
	MPI_Comm_free(&half);
}

/* Each rank stores its number in memory that the host's ranks share, and reads them all. */
static void shared(void)
{
	MPI_Comm host;
	MPI_Win window;
	MPI_Aint bytes;
	int neighbours, unit, sum = 0, *cell;

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
	MPI_Comm_size(host, &neighbours);
	MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, host, &cell, &window);
	MPI_Win_fence(0, window);
	*cell = rank;
	MPI_Win_fence(0, window);
	for (int i = 0; i < neighbours; i++) {
		MPI_Win_shared_query(window, i, &bytes, &unit, &cell);
		sum += *cell;
	}
	printf("rank %d: %d neighbours, sum %d\n", rank, neighbours, sum);
	MPI_Win_free(&window);
	MPI_Comm_free(&host);
}

/* Every rank needs the address of every other. */
static void alltoall(void)
{
	int *out = calloc(size, sizeof(int)), *in = calloc(size, sizeof(int)), right = 0;

	for (int i = 0; i < size; i++)
		out[i] = rank * size + i;
	MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD);
	for (int i = 0; i < size; i++)
		right += in[i] == i * size + rank;
	printf("rank %d: %d right\n", rank, right);
}

static int attribute(int key)
{
	int *value, found;

	MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
	return found ? *value : -1;
}

static void app(const char *word)
{
	printf("rank %d of %d: app %d, word %s, sum %d\n", rank, size, attribute(MPI_APPNUM), word,
		sum_over(MPI_COMM_WORLD, rank));
}

static void names(void)
{
	char port[MPI_MAX_PORT_NAME] = "the-port";

	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	if (rank == 0)
		MPI_Publish_name("ocean", MPI_INFO_NULL, port);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size - 1) {
		port[0] = 0;
		MPI_Lookup_name("ocean", MPI_INFO_NULL, port);
		printf("found %s\n", port);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0)
		MPI_Unpublish_name("ocean", MPI_INFO_NULL, port);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size - 1)
		printf("then %s\n", MPI_Lookup_name("ocean", MPI_INFO_NULL, port) == MPI_SUCCESS ? "still there" : "gone");
}

static void merge(MPI_Comm bridge, const char *role, int high)
{
	MPI_Comm both;
	int total;

	MPI_Intercomm_merge(bridge, high, &both);
	MPI_Comm_size(both, &total);
	printf("%s %d of %d: %d in all, count %d\n", role, rank, size, total, sum_over(both, 1));
	MPI_Comm_free(&both);
	MPI_Comm_disconnect(&bridge);
}

/* spawn CHILDREN TIMES [PROGRAM] */
static void spawn(char **argv)
{
	MPI_Comm bridge;

	MPI_Comm_get_parent(&bridge);
	if (bridge != MPI_COMM_NULL) {
		if (attribute(MPI_UNIVERSE_SIZE) <= size)
			printf("the universe has no room for the parents\n");
		merge(bridge, "child", 1);
		return;
	}
	for (int i = 0; i < atoi(argv[3]); i++) {
		MPI_Comm_spawn(argv[4] ? argv[4] : argv[0], argv + 1, atoi(argv[2]), MPI_INFO_NULL, 0,
			MPI_COMM_WORLD, &bridge, MPI_ERRCODES_IGNORE);
		merge(bridge, "parent", 0);
	}
}

/* Open MPI asks for the host of every rank, to put neighbours in the ring on one host. */
static void reorder(void)
{
	MPI_Comm ring;
	int next = (rank + 1) % size, one = 1;

	MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 1, &ring);
	printf("rank %d: sum %d\n", rank, sum_over(ring, rank));
	MPI_Comm_free(&ring);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static void group(void)
{
	MPI_Group everyone;
	MPI_Comm made;

	MPI_Comm_group(MPI_COMM_WORLD, &everyone);
	MPI_Comm_create_from_group(everyone, "everyone", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
	printf("rank %d: sum %d\n", rank, sum_over(made, rank));
	MPI_Comm_free(&made);
}
#else
static void group(void)
{
	MPI_Abort(MPI_COMM_WORLD, 2);
}
#endif

int main(int argc, char **argv)
{
	const char *what = argv[1];

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (!strcmp(what, "split"))
		split();
	else if (!strcmp(what, "shared"))
		shared();
	else if (!strcmp(what, "alltoall"))
		alltoall();
	else if (!strcmp(what, "app"))
		app(argv[2]);
	else if (!strcmp(what, "names"))
		names();
	else if (!strcmp(what, "spawn"))
		spawn(argv);
	else if (!strcmp(what, "reorder"))
		reorder();
	else if (!strcmp(what, "group"))
		group();
	else
		MPI_Abort(MPI_COMM_WORLD, 2);
	MPI_Finalize();
	return 0;
}
