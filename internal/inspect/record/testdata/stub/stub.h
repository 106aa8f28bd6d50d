/* A stub MPI library with MPICH's handles. It has every call of the recorder's table, and notes what each is given. */
#include <stdint.h>

typedef uintptr_t word;

enum { MOST = 12, WORLD = 0x44000000, INT_TYPE = 0x4c000405, NO_STATUS = 1, MULTIPLE = 3 };

/* Every stub is declared with the most parameters that a call has. Only as many as its line lists mean anything. */
#define TWELVE word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l

/* This is each thread's first call since it cleared this, and what its next one is to do. */
extern __thread struct stub {
	const char *reached;
	word args[MOST];
	int result;
	void (*during)(void);
} stub;

extern int stub_level;
