package pystack

import (
	"fmt"
	"io"
)

// This file serves the recorder, which notes in one word from which place in Python an MPI call was made.

// A site has its highest bit set. Below that comes the position in a code object, and then that object's address,
// without its three lowest bits.
//
// The object may be freed, and another may take its address. So the position is scrambled with the addresses of the
// object's file name and line table. For another object it then comes out far beyond the end, where there is no line.
const (
	SitePositionBits = 18
	SiteCodeBits     = 45
	SiteMultiplier   = 0x9e3779b97f4a7c15 // odd, and with its bits well mixed
)

// IsSite tells a site from the address of native code.
func IsSite(word uint64) bool { return word>>(SitePositionBits+SiteCodeBits) != 0 }

// A SiteLayout is the offsets that lead from a thread's state to its site.
type SiteLayout struct {
	Version           Version
	ToFrame           []uint64 // the pointers to follow
	Code, Instruction uint64   // within the frame
	File, LineTable   uint64   // within the code object
	Name, Bytecode    uint64   // likewise
	InstructionUnit   int64    // the bytes that Instruction counts in, unless it is a pointer

	// InstructionIsPointer says that the position is the instruction's distance from the code object. Otherwise it is
	// the 32 bits of Instruction as they are.
	InstructionIsPointer bool
}

// SiteLayouts returns the layouts of all versions that can be read.
func SiteLayouts() (layouts []SiteLayout) {
	for v := (Version{3, 8}); ; v.Minor++ {
		l, err := layoutOf(v)
		if err != nil {
			return layouts
		}
		layouts = append(layouts, SiteLayout{v, l.topFrame, l.code, l.instruction, l.file, l.lineTable,
			l.name, l.bytecode, l.lastiUnit, l.lastiUnit == 0})
	}
}

// Locate returns the frame of a site. codeType is the address of the symbol PyCode_Type, by which a code object that
// has been freed since is mostly noticed.
func Locate(memory io.ReaderAt, version Version, codeType, site uint64) (Frame, error) {
	const objectType = 8 // PyObject.ob_type
	l, err := layoutOf(version)
	if err != nil {
		return Frame{}, err
	}
	r := &reader{memory: memory, layout: l}
	code := site & (1<<SiteCodeBits - 1) << 3
	scramble := (r.word(code+l.file) ^ r.word(code+l.lineTable)*SiteMultiplier) * SiteMultiplier
	offset := int64((site>>SiteCodeBits ^ scramble>>(64-SitePositionBits)) & (1<<SitePositionBits - 1))
	if l.lastiUnit != 0 {
		offset *= l.lastiUnit
	} else {
		offset -= int64(l.bytecode)
	}
	if references := r.int32(code); references == 0 || r.word(code+objectType) != codeType {
		return Frame{}, fmt.Errorf("there is no code object at %#x", code)
	}
	frame := r.frameOf(code, offset)
	if frame.Line == 0 {
		r.fail("the code object at %#x is another by now", code)
	}
	return frame, r.err
}
