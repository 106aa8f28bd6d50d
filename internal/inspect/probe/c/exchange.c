/* Has ranks exchange messages through the user's MPI library, and prints how each pair has fared. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SMALL = 8, LARGE = 256 << 10, PATIENCE = 10, TRIPS = 5, MOST = 64 };

static char out[LARGE], in[LARGE];
static int rank, ranks, peers;

/* A rank is paired with those at these distances: all others, or MOST that are spread evenly. */
static int after(int i) { return (rank + 1 + (long)i * (ranks - 1) / peers) % ranks; }
static int before(int i) { return (2 * rank + ranks - after(i)) % ranks; }

/* reach posts all its messages at once, so that a pair which fails holds up no other. It reports whether all have come and gone. */
static int reach(void)
{
	static MPI_Request requests[4 * MOST];
	static MPI_Status statuses[4 * MOST];
	static int indices[4 * MOST];
	char *buffers = calloc(2 * peers + 1, LARGE);
	int count = 0, whole = 1;
	for (int i = 0; i < 2 * peers; i++) {
		MPI_Irecv(buffers + (long)i * LARGE, LARGE, MPI_BYTE, before(i / 2), i % 2, MPI_COMM_WORLD, &requests[i]);
		MPI_Isend(out, i % 2 ? LARGE : SMALL, MPI_BYTE, after(i / 2), i % 2, MPI_COMM_WORLD, &requests[2 * peers + i]);
	}
	for (double deadline = MPI_Wtime() + PATIENCE; count != MPI_UNDEFINED && MPI_Wtime() < deadline; usleep(100))
		MPI_Testsome(4 * peers, requests, &count, indices, statuses);
	for (int i = 0; i < 2 * peers; i++)
		if (requests[i] != MPI_REQUEST_NULL || memcmp(buffers + (long)i * LARGE, out, i % 2 ? LARGE : SMALL)) {
			printf("lost %d %d %d\n", before(i / 2), rank, i % 2), whole = 0;
			i |= 1;
		}
	return whole && count == MPI_UNDEFINED;
}

static double fastest(int peer, int size)
{
	double best = PATIENCE;
	for (int trip = 0; trip < TRIPS; trip++) {
		double began = MPI_Wtime();
		MPI_Sendrecv(out, size, MPI_BYTE, after(peer), 2, in, size, MPI_BYTE, before(peer), 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		if (MPI_Wtime() - began < best)
			best = MPI_Wtime() - began;
	}
	return best;
}

int main(void)
{
	char host[256] = "";
	MPI_Init(NULL, NULL);
	setvbuf(stdout, NULL, _IOLBF, 0);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	gethostname(host, sizeof host - 1);
	printf("host %d %s\n", rank, host);
	peers = ranks - 1 < MOST ? ranks - 1 : MOST;
	for (int i = 0; i < LARGE; i++)
		out[i] = i % 251 + 1;
	if (!reach()) {
		sleep(2); /* so that the others can tell too */
		return 1;
	}
	for (int i = 0; i < peers; i++) {
		double small = fastest(i, SMALL), large = fastest(i, LARGE);
		printf("pair %d %d %g %g\n", before(i), rank, small, LARGE / (large + 1e-9));
	}
	return MPI_Finalize();
}
