/* The program's own handler prints something, and then dies of the signal.
 * want: 139; signal; culprits 2
 * says: last words.*null pointer
 */
#include <signal.h>

#include "failure.h"

static int *volatile nowhere;

static void die(int sig)
{
	fputs("last words\n", stderr);
	signal(sig, SIG_DFL);
	raise(sig);
}

static void step(void)
{
	signal(SIGSEGV, die);
	*nowhere = 1; /* HERE */
}
