//go:build !purego

#include "textflag.h"

// STEP combines 32 bytes, with a's in Y0 and b's in Y1, into Y0.
#define STEP(at, combine) \
	VMOVUPD at(SI), Y0 \
	VMOVUPD at(DX), Y1 \
	combine \
	VMOVUPD Y0, at(DI)

#define LOOP(combine) \
	MOVQ dst+0(FP), DI \
	MOVQ a+8(FP), SI \
	MOVQ b+16(FP), DX \
	MOVQ bytes+24(FP), CX \
again: \
	STEP(0, combine) \
	STEP(32, combine) \
	STEP(64, combine) \
	STEP(96, combine) \
	ADDQ $128, SI \
	ADDQ $128, DX \
	ADDQ $128, DI \
	SUBQ $128, CX \
	JNZ  again \
	VZEROUPPER \
	RET

// For a NaN or two zeros, VMIN and VMAX give their second operand. Both orders together give what Go's min and max do.
#define LEAST(min) min Y1, Y0, Y2; min Y0, Y1, Y0; VORPD Y2, Y0, Y0
#define GREATEST(max, compare) compare $3, Y1, Y0, Y3; max Y1, Y0, Y2; max Y0, Y1, Y0; VANDPD Y2, Y0, Y0; VORPD Y3, Y0, Y0

#define ADD64 VADDPD Y1, Y0, Y0
#define ADD32 VADDPS Y1, Y0, Y0
#define MUL64 VMULPD Y1, Y0, Y0
#define MUL32 VMULPS Y1, Y0, Y0
#define MIN64 LEAST(VMINPD)
#define MIN32 LEAST(VMINPS)
#define MAX64 GREATEST(VMAXPD, VCMPPD)
#define MAX32 GREATEST(VMAXPS, VCMPPS)
#define ADDQ64 VPADDQ Y1, Y0, Y0
#define ADDD32 VPADDD Y1, Y0, Y0

TEXT ·addFloat64(SB), NOSPLIT, $0-32
	LOOP(ADD64)

TEXT ·multiplyFloat64(SB), NOSPLIT, $0-32
	LOOP(MUL64)

TEXT ·leastFloat64(SB), NOSPLIT, $0-32
	LOOP(MIN64)

TEXT ·greatestFloat64(SB), NOSPLIT, $0-32
	LOOP(MAX64)

TEXT ·addFloat32(SB), NOSPLIT, $0-32
	LOOP(ADD32)

TEXT ·multiplyFloat32(SB), NOSPLIT, $0-32
	LOOP(MUL32)

TEXT ·leastFloat32(SB), NOSPLIT, $0-32
	LOOP(MIN32)

TEXT ·greatestFloat32(SB), NOSPLIT, $0-32
	LOOP(MAX32)

TEXT ·addInt64(SB), NOSPLIT, $0-32
	LOOP(ADDQ64)

TEXT ·addInt32(SB), NOSPLIT, $0-32
	LOOP(ADDD32)
