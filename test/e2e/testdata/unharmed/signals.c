/* Uses the fatal signals in normal work, and prints all that it can see of them. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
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

static int count_mappings(void)
{
	int count = 0;
	FILE *maps = fopen("/proc/self/maps", "r");
	for (int c; (c = getc(maps)) != EOF;)
		count += c == '\n';
	fclose(maps);
	return count;
}

static void finalize(void) { MPI_Finalize(); }

int main(void)
{
	pthread_t thread;
	void *result;
	int status;
	show_defaults();
	atexit(finalize);
	start(MPI_THREAD_FUNNELED);
	show_defaults();

	int mappings = count_mappings();
	for (long i = 0; i < 2000; i++)
		if (pthread_create(&thread, NULL, nothing, (void *)i) || pthread_join(thread, &result) || result != (void *)i)
			return 1;
	printf("threads leave mappings: %d\n", count_mappings() > mappings + 20);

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
	return 0;
}
