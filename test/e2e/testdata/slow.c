/* A job of steps that is slow in a chosen way: slow HOW WHO SECONDS [MILLISECONDS FOR A STEP].
 *
 * It makes the file "running" after MPI_Init, and ends after SECONDS or once there is a file "end". Each rank then
 * prints its share of time in MPI, by its own timers. With SLEEP=1, ranks sleep in place of computing, so that many of
 * them fit on few CPUs. With CPU_TIME=1, work takes longer for a rank that is denied its CPU. EXTRA is the chosen
 * rank's further work, in steps. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>

#include "hangs/hang.h"

#define APART __attribute__((noinline))
#define TIMED(calls) do { double began = MPI_Wtime(); calls; in_mpi += MPI_Wtime() - began; } while (0)

static double in_mpi;
static volatile double sum;

static clockid_t work_clock = CLOCK_MONOTONIC;

static double work_time(void)
{
	struct timespec t;
	clock_gettime(work_clock, &t);
	return t.tv_sec + t.tv_nsec * 1e-9;
}

#define WORK(seconds)                                                            \
	if (getenv("SLEEP"))                                                         \
		usleep(seconds * 1e6);                                                   \
	else                                                                         \
		for (double until = work_time() + seconds; work_time() < until;)         \
			for (int i = 0; i < 1000; i++)                                       \
				sum += i

static APART void usual_work(double seconds) { WORK(seconds); sum++; }

static APART void extra_work(double seconds) { WORK(seconds); sum--; } /* EXTRA */

/* read_slowly reads from a child that takes its time, as a slow disk would. */
static APART void read_slowly(double seconds)
{
	static int ends[2];
	static char byte;
	if (!ends[0] && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && !fork()) {
		for (close(ends[0]); read(ends[1], &byte, 1) == 1 && write(ends[1], &byte, !usleep(seconds * 1e6)) == 1;)
			continue;
		_exit(0);
	}
	sum += write(ends[0], &byte, 1) + read(ends[0], &byte, 1);
}

/* page_in uses a mapped file, and has the kernel drop each page again. */
static APART void page_in(double seconds)
{
	enum { SIZE = 1 << 16 };
	static int file;
	static char *mapped;
	if (!mapped) {
		file = open("mapped", O_RDWR | O_CREAT, 0600);
		sum += write(file, out, SIZE) + fsync(file);
		mapped = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, file, 0);
		madvise(mapped, SIZE, MADV_RANDOM);
	}
	for (double until = MPI_Wtime() + seconds; MPI_Wtime() < until;) {
		madvise(mapped, SIZE, MADV_DONTNEED);
		posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
		for (int at = 0; at < SIZE; at += 4096)
			sum += mapped[at];
	}
}

static void *spin(void *unused)
{
	for (;;)
		sum++;
}

static void pass_on(MPI_Comm comm, int *value, int polls)
{
	int me, count, done = 0, received;
	MPI_Request requests[2];
	MPI_Comm_rank(comm, &me);
	MPI_Comm_size(comm, &count);
	MPI_Irecv(&received, 1, MPI_INT, (me + count - 1) % count, 0, comm, &requests[0]);
	MPI_Isend(value, 1, MPI_INT, (me + 1) % count, 0, comm, &requests[1]);
	while (polls && !done)
		MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
	MPI_Waitall(2, requests, (MPI_Status[2]){0});
}

int main(int argc, char **argv)
{
	const char *how = argv[1];
	int who = atoi(argv[2]), ends = 0;
	double seconds = atof(argv[3]), step = argc > 4 ? atof(argv[4]) / 1000 : 0.02;
	double extra = step * (getenv("EXTRA") ? atof(getenv("EXTRA")) : 1);
	MPI_Comm backwards;
	if (getenv("CPU_TIME"))
		work_clock = CLOCK_THREAD_CPUTIME_ID;
	start(MPI_THREAD_FUNNELED);
	if (getenv("SPINNING_THREAD") && rank == who)
		pthread_create(&(pthread_t){0}, NULL, spin, NULL);
	double began = MPI_Wtime();
	TIMED(MPI_Comm_split(WORLD, 0, -rank, &backwards));
	close(creat("running", 0600));
	for (long n = 0; !ends; n++) {
		int is_chosen = !strcmp(how, "moving") ? rank == n % size : !strcmp(how, "from") ? rank >= who : rank == who;
		usual_work(step);
		if (is_chosen && !strcmp(how, "io"))
			read_slowly(extra);
		else if (is_chosen && !strcmp(how, "paging"))
			page_in(extra);
		else if (is_chosen && strcmp(how, "even"))
			extra_work(extra);
		int is_ring = !strcmp(how, "ring") || !strcmp(how, "poll");
		if (is_ring)
			TIMED(pass_on(backwards, &ends, *how == 'p'));
		if (!is_ring || n % 50 == 49) {
			ends = MPI_Wtime() - began > seconds || (n % 10 == 9 && !access("end", F_OK));
			TIMED(MPI_Allreduce(MPI_IN_PLACE, &ends, 1, MPI_INT, MPI_MAX, WORLD)); /* HERE */
		}
	}
	printf("%d %.4f\n", rank, in_mpi / (MPI_Wtime() - began));
	return MPI_Finalize();
}
