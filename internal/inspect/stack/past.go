package stack

import (
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file unwinds the copies of stacks that were made in the past, by the recorder or from outside.

// A PastStack is the top of a thread's stack at some earlier call.
type PastStack struct {
	PC, SP, FP uint64 // PC is an address that a call returns to
	Top        []byte // from SP upward

	Callers []evidence.Frame `cbor:"-"` // set by Sample: the user's innermost frames, the outermost of them first
}

// CopyBlocked copies the stack of a process's first thread, which is blocked in a system call, without stopping it. The
// result is empty if the call is the zero value, or if the process's memory cannot be read.
func CopyBlocked(pid int, call proc.SystemCall) PastStack {
	const size = 8 << 10
	if call.PC == 0 {
		return PastStack{}
	}
	memory, err := openMemory(pid)
	if err != nil {
		return PastStack{}
	}
	defer memory.Close()
	top := make([]byte, size)
	n, _ := memory.ReadAt(top, int64(call.SP)) // A short read means that the stack ends sooner.
	return PastStack{PC: call.PC, SP: call.SP, Top: top[:n]}
}

// LocationAmong returns the frame that means most to the user, of some Callers.
func LocationAmong(callers []evidence.Frame) evidence.Frame {
	var named namedFrames
	for _, f := range slices.Backward(callers) {
		named.add(f, relevanceOf(f, false))
	}
	return named.location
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
	frames := t.frames[t.outermostMPIFrame()+1:]
	for len(frames) > 0 && frames[0].module.kind == systemModule && !frames[0].module.isPython() {
		frames = frames[1:]
	}
	for _, raw := range frames {
		if raw.module.kind != userModule {
			break // What lies further out is start-up code, or an interpreter whose own frames were not copied.
		}
		callers = append(callers, raw.sourceFrames()...)
	}
	callers = callers[:min(len(callers), maxCallers)]
	slices.Reverse(callers)
	return callers
}
