/* Uses the fatal signals in normal work, and prints all that it can see of them. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../hangs/hang.h"

static char *page;
static int faults;

static void show_defaults(void)
{
	const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
	for (int i = 0; i < 6; i++) {
		struct sigaction action;
		sigaction(signals[i], NULL, &action);
		printf("%d %d, ", signals[i], action.sa_handler == SIG_DFL);
	}
	puts("");
}

static void unprotect(int sig)
{
	faults += sig == SIGSEGV;
	mprotect(page, 1, PROT_READ | PROT_WRITE);
}

static void *touch(void *unused)
{
	mprotect(page, 1, PROT_NONE);
	++*(volatile char *)page;
	return unused;
}

static void *nothing(void *result) { pthread_exit(result); }

/* With no alternate stack of the program's, this has the thread's own stack. */
static void use_much_stack(int sig)
{
	volatile char room[3 << 20];
	for (size_t i = sizeof room; i > 0; i -= 1024)
		room[i - 1] = sig;
}

static void *raise_signal(void *unused)
{
	raise(SIGUSR1);
	return unused;
}

static long data_size(void)
{
	long pages = 0;
	FILE *statm = fopen("/proc/self/statm", "r");
	fscanf(statm, "%*d %*d %*d %*d %*d %ld", &pages);
	fclose(statm);
	return pages * sysconf(_SC_PAGESIZE);
}

static void *wait_for_ever(void *unused) { return pause() ? unused : NULL; }

/* count_threads_that_fit starts threads with stacks of 1 MiB, under a limit that leaves room for 20 of those. */
static int count_threads_that_fit(void)
{
	pthread_t thread;
	pthread_attr_t attributes;
	struct rlimit before;
	int count = 0;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 1 << 20);
	getrlimit(RLIMIT_DATA, &before);
	setrlimit(RLIMIT_DATA, &(struct rlimit){data_size() + (20 << 20), before.rlim_max});
	while (count < 16 && !pthread_create(&thread, &attributes, wait_for_ever, NULL))
		count++;
	setrlimit(RLIMIT_DATA, &before);
	return count;
}

static int count_mappings(void)
{
	int count = 0;
	FILE *maps = fopen("/proc/self/maps", "r");
	for (int c; (c = getc(maps)) != EOF;)
		count += c == '\n';
	fclose(maps);
	return count;
}

int main(void)
{
	pthread_t thread;
	void *result;
	int status;
	show_defaults();
	start(MPI_THREAD_FUNNELED);
	show_defaults();

	int mappings = count_mappings();
	for (long i = 0; i < 2000; i++)
		if (pthread_create(&thread, NULL, nothing, (void *)i) || pthread_join(thread, &result) || result != (void *)i)
			return 1;
	printf("threads leave mappings: %d\n", count_mappings() > mappings + 20);

	printf("%d threads fit\n", count_threads_that_fit());

	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = use_much_stack, .sa_flags = SA_ONSTACK}, NULL);
	pthread_create(&thread, NULL, raise_signal, NULL), pthread_join(thread, NULL);

	fflush(stdout);
	if (!fork())
		signal(SIGABRT, SIG_DFL), abort();
	wait(&status);
	printf("a child dies of %d\n", WTERMSIG(status));

	struct sigaction handler = {.sa_handler = unprotect}, old;
	page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sigaction(SIGSEGV, &handler, &old);
	for (int i = 0; i < 100; i++)
		touch(NULL), pthread_create(&thread, NULL, touch, NULL), pthread_join(thread, NULL);
	sigaction(SIGSEGV, &old, NULL);
	printf("%d faults\n", faults);
	show_defaults();
	return MPI_Finalize();
}
