/*
 * Starts two programs in one MPI_Comm_spawn_multiple, each with settings of its own. The children print what they
 * were given. Usage: spawn_multiple HOST SECONDS, where the file bin/child is this program. Each side then keeps the
 * other waiting for SECONDS.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int attribute(int key)
{
	int *value, found;

	MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
	return found ? *value : -1;
}

static void compute(int seconds)
{
	for (double end = MPI_Wtime() + seconds; MPI_Wtime() < end;)
		;
}

static void parent(char **argv)
{
	char *commands[] = {argv[0], "child"}, *first[] = {"two words", NULL}, *second[] = {"a=b", NULL};
	char **arguments[] = {first, second}, directory[4096];
	int counts[] = {1, 2}, errors[3], seconds = atoi(argv[2]), rank;
	MPI_Info settings[2];
	MPI_Comm children;

	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int i = 0; i < 2; i++) {
		MPI_Info_create(&settings[i]);
		MPI_Info_set(settings[i], "host", argv[1]);
	}
	MPI_Info_set(settings[0], "wdir", "bin");
	MPI_Info_set(settings[1], "path", strcat(getcwd(directory, sizeof directory - 8), "/bin"));
	MPI_Comm_spawn_multiple(2, commands, arguments, counts, settings, 0, MPI_COMM_WORLD, &children, errors);
	if (rank == 0) {
		printf("universe %d, errors %d\n", attribute(MPI_UNIVERSE_SIZE), errors[0] | errors[1] | errors[2]);
		compute(seconds);
	}
	MPI_Bcast(&seconds, 1, MPI_INT, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, children);
	MPI_Recv(NULL, 0, MPI_INT, 0, 0, children, MPI_STATUS_IGNORE);
	MPI_Comm_disconnect(&children);
}

static void child(MPI_Comm parents, const char *argument)
{
	char host[256], directory[4096];
	int rank, seconds, count;

	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_remote_size(parents, &count);
	gethostname(host, sizeof host);
	printf("child %d on %s in %s: app %d, %s\n", rank, host, strrchr(getcwd(directory, sizeof directory), '/'),
		attribute(MPI_APPNUM), argument);
	MPI_Bcast(&seconds, 1, MPI_INT, 0, parents);
	if (rank == 0) {
		compute(seconds);
		for (int i = 0; i < count; i++)
			MPI_Send(NULL, 0, MPI_INT, i, 0, parents);
	}
	MPI_Comm_disconnect(&parents);
}

int main(int argc, char **argv)
{
	MPI_Comm parents;

	MPI_Init(&argc, &argv);
	MPI_Comm_get_parent(&parents);
	if (parents == MPI_COMM_NULL)
		parent(argv);
	else
		child(parents, argv[1]);
	return MPI_Finalize();
}
