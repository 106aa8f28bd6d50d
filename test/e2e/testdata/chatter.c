/* chatter WIDTH BURST prints numbered lines until a file "end" is there. Each rank counts those
 * that it has written in a file, and obeys a file order.RANK that holds "exit N" or "abort N". */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void warned(int number) { (void)number; }

static FILE *open_own(const char *stem, int rank, const char *mode)
{
	char name[32];
	sprintf(name, "%s.%d", stem, rank);
	return fopen(name, mode);
}

static void obey(int rank)
{
	char verb[8];
	int code;
	FILE *order = open_own("order", rank, "r");
	if (order && fscanf(order, "%7s %d", verb, &code) == 2) {
		if (!strcmp(verb, "abort"))
			MPI_Abort(MPI_COMM_WORLD, code);
		exit(code);
	}
	if (order)
		fclose(order);
}

int main(int argc, char **argv)
{
	int rank, width = atoi(argv[1]), burst = atoi(argv[2]);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	signal(SIGUSR1, warned);
	FILE *file = open_own("count", rank, "w+");
	if (!file || ftruncate(fileno(file), 16))
		return 99;
	char *count = mmap(0, 16, PROT_WRITE, MAP_SHARED, fileno(file), 0), line[4096];
	file = open_own("rank", rank, "w");
	fprintf(file, "%d %d\n", getpid(), getppid()), fclose(file);
	for (long n = 0, over = 0; !over;) {
		for (int i = 0; i < burst; i++) {
			int length = sprintf(line, "<%d %ld %0*d>\n", rank, n, width, 0);
			if (write(1, line, length) != length)
				return 98;
			*(volatile long *)count = ++n;
		}
		obey(rank);
		long ends = !access("end", F_OK);
		MPI_Request request;
		MPI_Iallreduce(&ends, &over, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD, &request);
		for (int done = 0; !done; MPI_Test(&request, &done, MPI_STATUS_IGNORE))
			usleep(3000);
	}
	return MPI_Finalize();
}
