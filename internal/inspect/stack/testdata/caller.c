/* With -DLIBRARY this is a stand-in for an MPI library, whose one call never returns. Without, it is a program that
 * makes that call. If the program has an argument, the library calls back into it. */
#include <poll.h>
#include <stdio.h>

#ifdef LIBRARY
void MPI_Recv(void (*callback)(void))
{
	char local;
	printf("%lu %lu\n", (unsigned long)__builtin_return_address(0), (unsigned long)&local);
	fflush(stdout);
	if (callback)
		callback();
	for (;;)
		poll(NULL, 0, -1);
}
#else
void MPI_Recv(void (*callback)(void));

static void callback(void) { poll(NULL, 0, -1); }

static void exchange(int call_back) { MPI_Recv(call_back ? callback : NULL); }

int main(int argc, char **argv) { exchange(argc > 1); }
#endif
