package stack

// This file names the DWARF codes that unwind tables use. They are defined in chapter 7 of DWARF 5, and in the chapter
// on exception frames of the Linux Standard Base.

// These call frame instructions (DW_CFA_*) have their code in the top two bits, and an operand in the other six.
const (
	cfaAdvanceLoc = 0x40
	cfaOffset     = 0x80
	cfaRestore    = 0xc0

	cfaOperandMask = 0x3f
)

// The other call frame instructions take a whole byte. The suffix SF marks a signed operand that is factored by the
// data alignment.
const (
	cfaNop                  = 0x00
	cfaSetLoc               = 0x01
	cfaAdvanceLoc1          = 0x02
	cfaAdvanceLoc2          = 0x03
	cfaAdvanceLoc4          = 0x04
	cfaOffsetExtended       = 0x05
	cfaRestoreExtended      = 0x06
	cfaUndefined            = 0x07
	cfaSameValue            = 0x08
	cfaRegister             = 0x09
	cfaRememberState        = 0x0a
	cfaRestoreState         = 0x0b
	cfaDefCFA               = 0x0c
	cfaDefCFARegister       = 0x0d
	cfaDefCFAOffset         = 0x0e
	cfaDefCFAExpression     = 0x0f
	cfaExpression           = 0x10
	cfaOffsetExtendedSF     = 0x11
	cfaDefCFASF             = 0x12
	cfaDefCFAOffsetSF       = 0x13
	cfaValOffset            = 0x14
	cfaValOffsetSF          = 0x15
	cfaValExpression        = 0x16
	cfaAArch64NegateRAState = 0x2d
	cfaGNUArgsSize          = 0x2e
)

// These are the operations of expressions (DW_OP_*) that compilers put in unwind tables.
const (
	opDeref      = 0x06
	opConst1u    = 0x08
	opConst1s    = 0x09
	opConst2u    = 0x0a
	opConst2s    = 0x0b
	opConst4u    = 0x0c
	opConst4s    = 0x0d
	opConst8u    = 0x0e
	opConst8s    = 0x0f
	opConstu     = 0x10
	opConsts     = 0x11
	opAnd        = 0x1a
	opMinus      = 0x1c
	opMul        = 0x1e
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opGe         = 0x2a
	opLit0       = 0x30
	opLit31      = 0x4f
	opBreg0      = 0x70
	opBreg31     = 0x8f
)

// A pointer's encoding (DW_EH_PE_*) has a format in its low four bits, and in the next three the base to which the
// value is added.
const (
	peAbsptr  = 0x00
	peUleb128 = 0x01
	peUdata2  = 0x02
	peUdata4  = 0x03
	peUdata8  = 0x04
	peSleb128 = 0x09
	peSdata2  = 0x0a
	peSdata4  = 0x0b
	peSdata8  = 0x0c

	pePCRel   = 0x10 // the base is the pointer's own address
	peDataRel = 0x30 // the base is the start of .eh_frame_hdr

	peFormatMask = 0x0f
	peBaseMask   = 0x70
)

// These types of unit (DW_UT_*) have extra fields in their header.
const (
	utType         = 0x02
	utSkeleton     = 0x04
	utSplitCompile = 0x05
	utSplitType    = 0x06
)

// dwarf64Escape stands in the first four bytes of a unit whose length takes the next eight.
const dwarf64Escape = 0xffffffff
