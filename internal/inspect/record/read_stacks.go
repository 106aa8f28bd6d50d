package record

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file reads the copies of the stack that the recorder has made at a rank's latest collectives.

// A StackCopy is the top of a thread's stack, as it was when the thread began a collective.
type StackCopy struct {
	Comm       evidence.CommID
	Number     uint64
	PC, SP, FP uint64 // PC is an address that a call returns to
	Top        []byte // from SP upward
}

// StackCopies returns them in the order of their numbers. It leaves out any that the rank is just writing.
func (p *Page) StackCopies() (copies []StackCopy) {
	if p.header().format != pageFormat {
		return nil
	}
	offset := unsafe.Offsetof(pageLayout{}.stacks)
	first := load[stackCopy](p, offset, recentStacks)
	second := load[stackCopy](p, offset, recentStacks)
	for i := range first {
		c := &first[i]
		if c.number == 0 || *c != second[i] {
			continue
		}
		var top []byte
		for _, word := range c.words[:min(c.wordCount, stackWords)] {
			top = binary.LittleEndian.AppendUint64(top, word)
		}
		id := commIDOf(c.comm, uint64(p.InitCount))
		copies = append(copies, StackCopy{Comm: id, Number: c.number, PC: c.pc, SP: c.sp, FP: c.fp, Top: top})
	}
	slices.SortFunc(copies, func(a, b StackCopy) int { return cmp.Compare(a.Number, b.Number) })
	return copies
}
