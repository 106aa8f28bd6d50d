/* Has ranks exchange messages through the user's MPI library, and prints how each pair has fared. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SMALL = 8, LARGE = 256 << 10, TIMEOUT_SECONDS = 10, TRIPS = 5, MAX_PEERS = 64 };

/* TAG_SMALL and TAG_LARGE are also the values of i % 2 in reach. */
enum { TAG_SMALL, TAG_LARGE, TAG_TIMED };

static char out[LARGE], in[LARGE];
static int rank, ranks, peers;

/* A rank is paired with those at these distances: all others, or MAX_PEERS that are spread evenly. */
static int after(int i) { return (rank + 1 + (long)i * (ranks - 1) / peers) % ranks; }
static int before(int i) { return (2 * rank + ranks - after(i)) % ranks; }

/* reach exchanges a small and a large message with each peer, and reports whether all were sent and received intact.
 * It posts them all at once, so that a pair which fails holds up no other. */
static int reach(void)
{
	static MPI_Request requests[4 * MAX_PEERS];
	static MPI_Status statuses[4 * MAX_PEERS];
	static int indices[4 * MAX_PEERS];
	char *buffers = calloc(2 * peers + 1, LARGE);
	int count = 0, whole = 1;
	for (int i = 0; i < 2 * peers; i++) {
		MPI_Irecv(buffers + (long)i * LARGE, LARGE, MPI_BYTE, before(i / 2), i % 2, MPI_COMM_WORLD, &requests[i]);
		MPI_Isend(out, i % 2 ? LARGE : SMALL, MPI_BYTE, after(i / 2), i % 2, MPI_COMM_WORLD, &requests[2 * peers + i]);
	}
	double deadline = MPI_Wtime() + TIMEOUT_SECONDS;
	while (count != MPI_UNDEFINED && MPI_Wtime() < deadline) {
		MPI_Testsome(4 * peers, requests, &count, indices, statuses);
		usleep(100);
	}
	for (int i = 0; i < 2 * peers; i++)
		if (requests[i] != MPI_REQUEST_NULL || memcmp(buffers + (long)i * LARGE, out, i % 2 ? LARGE : SMALL)) {
			printf("lost %d %d %d\n", before(i / 2), rank, i % 2);
			whole = 0;
			i |= 1; /* If the small message is lost, the large one is not reported as well. */
		}
	return whole && count == MPI_UNDEFINED;
}

/* fastest returns the shortest time, in seconds, of several exchanges with a peer. */
static double fastest(int peer, int size)
{
	double best = TIMEOUT_SECONDS;
	for (int trip = 0; trip < TRIPS; trip++) {
		double began = MPI_Wtime();
		MPI_Sendrecv(out, size, MPI_BYTE, after(peer), TAG_TIMED, in, size, MPI_BYTE, before(peer), TAG_TIMED,
		             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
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
	peers = ranks - 1 < MAX_PEERS ? ranks - 1 : MAX_PEERS;
	for (int i = 0; i < LARGE; i++)
		out[i] = i % 251 + 1;
	if (!reach()) {
		sleep(2); /* The exit ends the job, so the other ranks first get time to print their losses. */
		return 1;
	}
	for (int i = 0; i < peers; i++) {
		double small = fastest(i, SMALL), large = fastest(i, LARGE);
		printf("pair %d %d %g %g\n", before(i), rank, small, LARGE / (large + 1e-9));
	}
	return MPI_Finalize();
}
