/* Runs a script of test/generate, and checks the result of every call. Each rank prints "right" at its end.
 *
 *   interpreter SCRIPT MILLISECONDS
 *
 * MILLISECONDS is the length of a long pause. */
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include "script.h"

#include "callbacks.h"
#include "collectives.h"
#include "communicators.h"
#include "messages.h"
#include "pauses.h"
#include "threads.h"
#include "windows.h"

static void init(const Step &s)
{
	const int room = 32 << 20;
	int provided, wanted = s.is("level", "single")       ? MPI_THREAD_SINGLE
	                       : s.is("level", "funneled")   ? MPI_THREAD_FUNNELED
	                       : s.is("level", "serialized") ? MPI_THREAD_SERIALIZED
	                                                     : MPI_THREAD_MULTIPLE;
	init_has_begun = true;
	MPI_Init_thread(nullptr, nullptr, wanted, &provided);
	s.check(provided >= wanted, "the library lacks this level");
	s.check(rank_in(MPI_COMM_WORLD) == own_rank, "the launcher has named another rank");
	MPI_Buffer_attach(malloc(room), room);
	comms[0] = MPI_COMM_WORLD;
}

static void finalize(const Step &)
{
	MPI_Finalize();
	puts("right");
}

static void perform(const Step &s)
{
	static const struct {
		const char *name;
		void (*function)(const Step &);
	} known[] = {
		{"init", init}, {"finalize", finalize}, {"pause", pause_step}, {"alarm", alarm_step},
		{"send", send_step}, {"isend", post_send}, {"send_init", post_send}, {"sendrecv", sendrecv},
		{"recv", recv_step}, {"irecv", post_recv}, {"recv_init", post_recv}, {"probe", probe},
		{"start", start}, {"wait", wait_step}, {"cancel", cancel}, {"request_free", request_free},
		{"collective", collective}, {"callback", callback}, {"fail", fail},
		{"dup", dup_step}, {"split", split}, {"intercomm", intercomm}, {"merge", merge}, {"comm_free", comm_free},
		{"thread", start_thread}, {"release", release}, {"join", join},
		{"win_allocate", win_allocate}, {"get", get}, {"win_fence", win_fence}, {"win_free", win_free},
		{"win_post", win_post}, {"win_start", win_start}, {"win_complete", win_complete}, {"win_wait", win_wait},
		{"win_lock", win_lock}, {"win_unlock", win_unlock},
	};
	for (auto &step : known)
		if (s.named(step.name))
			return step.function(s);
	s.check(false, "there is no such step");
}

static void run(int routine)
{
	for (int i = 0; i < step_count; i++)
		if (steps[i].routine == routine)
			perform(steps[i]);
}

extern "C" int interpret(int argc, char **argv)
{
	const char *rank = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
	if (argc != 3 || !rank) {
		fputs("usage: rankrun -n RANKS interpreter SCRIPT MILLISECONDS\n", stderr);
		return 2;
	}
	own_rank = atoi(rank);
	long_pause = atoi(argv[2]);
	read_script(argv[1]);
	run(0);
	return 0;
}
