/* overhead pingpong|testany|exchange|allreduce PAIRS measures what the recorder adds to a loop on two ranks.
 *
 * Batches that go through the recorder alternate with batches that call the library's own functions, so both meet the
 * same machine. Each line of output is one pair: the nanoseconds of a step with the recorder, and without. The last
 * line is the number of instructions that a step runs in the recorder, or 0 where they cannot be counted. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define CALLS(X) X(Send) X(Recv) X(Irecv) X(Wait) X(Testany) X(Allreduce)
#define MEMBER(name) __typeof__(MPI_##name) *name;
struct calls {
	CALLS(MEMBER)
};

static int rank;
static double in, out;
static MPI_Request pending[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};

/* original looks a function up in the library's file, since the recorder has changed its symbols in memory. */
static void *original(const char *name)
{
	Dl_info library;
	dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_version"), &library);
	int fd = open(library.dli_fname, O_RDONLY);
	const char *file = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
	const ElfW(Ehdr) *header = (const void *)file;
	const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff), *table = sections;
	while (table->sh_type != SHT_DYNSYM)
		table++;
	const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);
	for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++)
		if (!strcmp(file + sections[table->sh_link].sh_offset + symbols[i].st_name, name))
			return (char *)library.dli_fbase + symbols[i].st_value;
	abort();
}

/* A step of this is a whole round trip, in which each rank sends once and receives once. */
static void pingpong(const struct calls *mpi)
{
	if (rank == 0)
		mpi->Send(&out, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
	mpi->Recv(&in, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	if (rank == 1)
		mpi->Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
}

static void testany(const struct calls *mpi)
{
	int index, flag;
	mpi->Testany(1, pending, &index, &flag, MPI_STATUS_IGNORE);
}

static void exchange(const struct calls *mpi)
{
	MPI_Request request;
	mpi->Irecv(&in, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &request);
	mpi->Send(&out, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
	mpi->Wait(&request, MPI_STATUS_IGNORE);
}

static void allreduce(const struct calls *mpi) { mpi->Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }

typedef void step_function(const struct calls *);

static double time_batch(step_function *step, const struct calls *mpi)
{
	enum { STEPS = 2000 };
	struct timespec began, ended;
	clock_gettime(CLOCK_MONOTONIC, &began);
	for (int i = 0; i < STEPS; i++)
		step(mpi);
	clock_gettime(CLOCK_MONOTONIC, &ended);
	return ((ended.tv_sec - began.tv_sec) * 1e9 + ended.tv_nsec - began.tv_nsec) / STEPS;
}

static void *recorder_base;
static volatile long instructions;

#ifdef __x86_64__
/* With the processor's trap flag, this runs after each instruction. A virtual machine seldom has counters. */
static void count_instruction(int signal, siginfo_t *info, void *context)
{
	enum { MAX_CODE = 200 << 10 };
	instructions += (size_t)((char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] - (char *)recorder_base) < MAX_CODE;
}

static void count_step(step_function *step, const struct calls *mpi)
{
	sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = count_instruction, .sa_flags = SA_SIGINFO}, NULL);
	__asm__ volatile("pushfq; orq $0x100, (%%rsp); popfq" ::: "memory");
	step(mpi);
	__asm__ volatile("pushfq; andq $~0x100, (%%rsp); popfq" ::: "memory");
}
#else
static void count_step(step_function *step, const struct calls *mpi) { step(mpi); }
#endif

int main(int argc, char **argv)
{
	step_function *step = !strcmp(argv[1], "pingpong")   ? pingpong
			      : !strcmp(argv[1], "testany")  ? testany
			      : !strcmp(argv[1], "exchange") ? exchange
							     : allreduce;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#define RECORDED(name) MPI_##name,
#define ORIGINAL(name) original("MPI_" #name),
	const struct calls ways[2] = {{CALLS(RECORDED)}, {CALLS(ORIGINAL)}};
	Dl_info recorder; /* For the very start of a wrapper, the recorder would name the library. */
	if (!dladdr((char *)ways[0].Send + 1, &recorder) || !strstr(recorder.dli_fname, "recorder")) {
		fprintf(stderr, "overhead: this rank has no recorder\n");
		return 1;
	}
	recorder_base = recorder.dli_fbase;
	if (step == testany)
		MPI_Irecv(&in, 1, MPI_DOUBLE, 1 - rank, 1, MPI_COMM_WORLD, pending);

	for (int pair = 0; pair < atoi(argv[2]); pair++) {
		double times[2];
		for (int i = 0; i < 2; i++)
			times[(pair + i) % 2] = time_batch(step, &ways[(pair + i) % 2]);
		if (rank == 0)
			printf("%.2f %.2f\n", times[0], times[1]);
	}
	if (rank == 0) {
		count_step(step, &ways[0]);
		printf("%ld\n", instructions), fflush(stdout);
	} else {
		step(&ways[0]);
	}
	MPI_Send(&out, step == testany, MPI_DOUBLE, step == testany ? 1 - rank : MPI_PROC_NULL, 1, MPI_COMM_WORLD);
	MPI_Wait(pending, MPI_STATUS_IGNORE);
	return MPI_Finalize();
}
