//go:build !cgo

// mmap.go says what this is for.

#include "textflag.h"

#define TABLE_SIZE 0x20000000
#define TABLES_START 0x80000000
#define TABLES_END 0xc0000000

#define SYS_mmap 9
#define SYS_getrlimit 97
#define RLIMIT_AS 9
#define MAP_FIXED 0x10
#define ENOMEM 12

DATA _cgo_mmap(SB)/8, $·limitedMmap(SB)
GLOBL _cgo_mmap(SB), NOPTR, $8

// The runtime asks for its tables before it has a second thread, so these need no lock.
DATA nextTable<>(SB)/8, $TABLES_START
GLOBL nextTable<>(SB), NOPTR, $8
GLOBL limit<>(SB), NOPTR, $16

// The address is in DI, the size in SI, the protection in DX, the flags in CX, and the file in R8 and R9.
TEXT ·limitedMmap(SB), NOSPLIT|NOFRAME, $0
	MOVQ  CX, R10

	// A reservation has no protection bits and no fixed address.
	TESTL DX, DX
	JNE   kernel
	TESTL $MAP_FIXED, R10
	JNE   kernel
	MOVQ  $TABLES_END, R11
	TESTQ DI, DI
	JEQ   anywhere
	CMPQ  DI, R11
	JCC   kernel
	MOVQ  $ENOMEM, AX
	RET

anywhere:
	CMPQ SI, $TABLE_SIZE
	JNE  kernel
	CMPQ nextTable<>(SB), R11
	JEQ  kernel
	MOVQ $RLIMIT_AS, DI
	LEAQ limit<>(SB), SI
	MOVQ $SYS_getrlimit, AX
	SYSCALL
	MOVQ nextTable<>(SB), AX
	ADDQ $TABLE_SIZE, nextTable<>(SB)
	CMPQ limit<>(SB), $-1
	JEQ  unlimited
	RET

unlimited:
	MOVQ $0, DI
	MOVQ $TABLE_SIZE, SI

kernel:
	MOVQ $SYS_mmap, AX
	SYSCALL
	CMPQ AX, $-4096
	JLS  done
	NEGQ AX

done:
	RET
