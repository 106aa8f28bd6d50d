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

// For a NaN or two zeros, VMIN and VMAX give their second operand, whereas Go's min and max give the NaN, and take -0
// for less than +0. So each is done in both orders. For the minimum, an OR keeps a NaN or a minus sign.
#define GO_MIN(min) \
	min   Y1, Y0, Y2 \
	min   Y0, Y1, Y0 \
	VORPD Y2, Y0, Y0

// For the maximum, an AND drops the minus sign. Comparison 3, "unordered", gives all ones for a NaN, which is a NaN.
#define GO_MAX(max, compare) \
	compare $3, Y1, Y0, Y3 \
	max     Y1, Y0, Y2 \
	max     Y0, Y1, Y0 \
	VANDPD  Y2, Y0, Y0 \
	VORPD   Y3, Y0, Y0

#define ADD64 VADDPD Y1, Y0, Y0
#define ADD32 VADDPS Y1, Y0, Y0
#define MUL64 VMULPD Y1, Y0, Y0
#define MUL32 VMULPS Y1, Y0, Y0
#define MIN64 GO_MIN(VMINPD)
#define MIN32 GO_MIN(VMINPS)
#define MAX64 GO_MAX(VMAXPD, VCMPPD)
#define MAX32 GO_MAX(VMAXPS, VCMPPS)
#define ADDQ64 VPADDQ Y1, Y0, Y0
#define ADDD32 VPADDD Y1, Y0, Y0

TEXT ·addFloat64(SB), NOSPLIT, $0-32
	LOOP(ADD64)

TEXT ·multiplyFloat64(SB), NOSPLIT, $0-32
	LOOP(MUL64)

TEXT ·minFloat64(SB), NOSPLIT, $0-32
	LOOP(MIN64)

TEXT ·maxFloat64(SB), NOSPLIT, $0-32
	LOOP(MAX64)

TEXT ·addFloat32(SB), NOSPLIT, $0-32
	LOOP(ADD32)

TEXT ·multiplyFloat32(SB), NOSPLIT, $0-32
	LOOP(MUL32)

TEXT ·minFloat32(SB), NOSPLIT, $0-32
	LOOP(MIN32)

TEXT ·maxFloat32(SB), NOSPLIT, $0-32
	LOOP(MAX32)

TEXT ·addInt64(SB), NOSPLIT, $0-32
	LOOP(ADDQ64)

TEXT ·addInt32(SB), NOSPLIT, $0-32
	LOOP(ADDD32)
