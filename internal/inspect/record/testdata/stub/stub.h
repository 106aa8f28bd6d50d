/* A stub MPI library with MPICH's handles. It has every call of the recorder's table, and notes what each is given. */
#include <stdint.h>

typedef uintptr_t word;

enum { MAX_ARGUMENTS = 12, WORLD = 0x44000000, INT_TYPE = 0x4c000405, NO_STATUS = 1, MULTIPLE = 3 };

/* Every stub is declared with the most parameters that a call has. Only as many as its line lists mean anything. */
#define TWELVE word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l

/* This holds each thread's first call since the thread cleared it, and says what the next call is to do. */
extern __thread struct stub {
	const char *reached; /* the name of that first call */
	word args[MAX_ARGUMENTS];
	int result;           /* what calls return */
	void (*during)(void); /* runs within the next call */
} stub;

extern int stub_level; /* the thread level that the library reports */
