//go:build !purego

#include "textflag.h"

TEXT ·vendor(SB), NOSPLIT, $0-4
	XORL AX, AX
	CPUID
	MOVL BX, ret+0(FP)
	RET

#define STEP(at) \
	MOVOU  at(SI), X0 \
	MOVNTO X0, at(DI)

TEXT ·copyLines(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ bytes+16(FP), CX

again:
	STEP(0)
	STEP(16)
	STEP(32)
	STEP(48)
	ADDQ $64, SI
	ADDQ $64, DI
	SUBQ $64, CX
	JNZ  again
	SFENCE // Without this, the record's stamp could overtake the stores above.
	RET
