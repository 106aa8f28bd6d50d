//go:build !cgo

// mmap.go says what this is for.

#include "textflag.h"

#define TABLE_SIZE 0x20000000
#define TABLES_START 0x80000000
#define TABLES_END 0xc0000000

#define SYS_mmap 222
#define SYS_getrlimit 163
#define RLIMIT_AS 9
#define MAP_FIXED 0x10
#define ENOMEM 12

DATA _cgo_mmap(SB)/8, $·limitedMmap(SB)
GLOBL _cgo_mmap(SB), NOPTR, $8

// The runtime asks for its tables before it has a second thread, so these need no lock.
DATA nextTable<>(SB)/8, $TABLES_START
GLOBL nextTable<>(SB), NOPTR, $8
GLOBL limit<>(SB), NOPTR, $16

// The address is in R0, the size in R1, the protection in R2, the flags in R3, and the file in R4 and R5.
// Variables are reached through R11 and R12, since the assembler would use R27, which C's callers expect to be kept.
TEXT ·limitedMmap(SB), NOSPLIT|NOFRAME, $0
	// A reservation has no protection bits and no fixed address.
	CBNZW R2, kernel
	TSTW  $MAP_FIXED, R3
	BNE   kernel
	MOVD  $TABLES_END, R9
	CBZ   R0, anywhere
	CMP   R9, R0
	BHS   kernel
	MOVD  $ENOMEM, R0
	RET

anywhere:
	MOVD $TABLE_SIZE, R10
	CMP  R10, R1
	BNE  kernel
	MOVD $nextTable<>(SB), R11
	MOVD (R11), R13
	CMP  R9, R13
	BEQ  kernel
	ADD  R10, R13, R14
	MOVD R14, (R11)
	MOVD $limit<>(SB), R12
	MOVD $RLIMIT_AS, R0
	MOVD R12, R1
	MOVD $SYS_getrlimit, R8
	SVC
	MOVD (R12), R14
	CMN  $1, R14
	BEQ  unlimited
	MOVD R13, R0
	RET

unlimited:
	MOVD $0, R0
	MOVD R10, R1

kernel:
	MOVD $SYS_mmap, R8
	SVC
	CMN  $4095, R0
	BCC  done
	NEG  R0, R0

done:
	RET
