package stack

import (
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file unwinds the copies of stacks that the recorder has made in the past.

// A PastStack is the top of a thread's stack at some earlier call.
type PastStack struct {
	PC, SP, FP uint64 // PC is an address that a call returns to
	Top        []byte // from SP upward

	Callers []evidence.Frame `cbor:"-"` // set by Sample: the user's innermost frames, the outermost of them first
}

// callersOf follows a past stack as far as it was copied.
func (p *addressSpace) callersOf(past PastStack) (callers []evidence.Frame) {
	const maxCallers = 6
	// The living stack has changed since, so nothing may be read from it.
	copied := *p
	copied.memory = strings.NewReader("")
	var r registers
	r.set(stackPointer, past.SP)
	r.set(framePointer, past.FP)
	t := &backtrace{addressSpace: &copied}
	t.capture = capture{PC: past.PC&addressBits - 1, Registers: r.values, Known: r.known, Top: past.Top, TopAt: past.SP}
	t.unwind()
	for _, raw := range t.frames[t.outermostMPIFrame()+1:] {
		if raw.module.kind != userModule {
			break // What lies further out is start-up code, or an interpreter whose own frames were not copied.
		}
		callers = append(callers, raw.sourceFrames()...)
	}
	callers = callers[:min(len(callers), maxCallers)]
	slices.Reverse(callers)
	return callers
}
