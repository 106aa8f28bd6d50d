package stack

import (
	"cmp"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file serves a thread that is about to fail, and has sent its own registers. It is not stopped, since it waits.

// A Failing is such a thread.
type Failing struct {
	Pid, Tid      int // Tid is as the process itself knows it
	IsFirstThread bool
	PC            uint64
	Registers     []uint64 // by their DWARF numbers
	Known         uint64   // a bit for each of Registers
	Memory        *os.File // the process's, if it has sent that
	FaultAddress  uint64   // 0 unless an access to memory has failed
}

// NewFailingProcess returns a process with that one thread.
func NewFailingProcess(f Failing) *Process {
	request := Request{Tid: f.Tid, Inner: true, HasFailed: true, FaultAddress: f.FaultAddress}
	if f.IsFirstThread {
		request.Tid = f.Pid
	}
	p := NewProcess(f.Pid, ReadMap(f.Pid), request)
	p.memory = f.Memory
	p.given = &capture{Request: request, PC: f.PC & addressBits, Known: f.Known & allRegisters}
	copy(p.given.Registers[:], f.Registers)
	return p
}

// undoWildCall takes the registers of a thread that has failed. If it has called an address at which there is no code,
// such as a null pointer, it returns those of the caller.
func (t *backtrace) undoWildCall(r registers) registers {
	if m, _ := t.moduleAt(r.pc); m.kind != noModule {
		return r
	}
	caller := r
	returnTo := r.values[returnAddress]
	if runtime.GOARCH == "amd64" { // A call puts that on the stack there.
		returnTo, _ = t.load(r.values[stackPointer])
		caller.set(stackPointer, r.values[stackPointer]+wordSize)
	}
	caller.pc = returnTo&addressBits - 1
	if m, _ := t.moduleAt(caller.pc); m.kind == noModule {
		return r
	}
	return caller
}

// trimToFailure leaves out the frames that only deal with the failure: those of signal handlers, and the recorder's
// own exit handler.
func (t *backtrace) trimToFailure(v *View) {
	const belowStackPointer = 64 << 10 // how far a function may reach there, as when it probes the stack
	if len(t.frames) == 0 {
		return
	}
	for i, f := range slices.Backward(t.frames) {
		if f.signal && i+1 < len(t.frames) {
			t.frames = t.frames[i+1:]
			v.InHandler = true
			break
		}
	}
	// All of a thread's stack that is in use is mapped, so a fault within it lies past its end.
	innermost, outermost := t.frames[0].values[stackPointer], t.frames[len(t.frames)-1].values[stackPointer]
	v.Overflow = t.FaultAddress+belowStackPointer >= innermost && t.FaultAddress <= outermost+belowStackPointer &&
		t.FaultAddress != 0
	v.StackPointer = outermost
	v.InOpenMP = slices.ContainsFunc(t.frames, func(f rawFrame) bool {
		return words.HasPrefix(f.module.name, "libgomp", "libomp", "libiomp")
	})

	isRecorder := func(f rawFrame) bool { return strings.Contains(f.module.name, "rankrun-recorder") }
	if at := slices.IndexFunc(t.frames, func(f rawFrame) bool { return !isRecorder(f) }); at > 0 &&
		t.frames[at-1].module.callAt(t.frames[at-1].offset) == "" && t.frames[at].module.kind == systemModule {
		t.frames = t.frames[at:]
	}
}

// ChooseLocation returns the index of the frame that means most to the user, in a stack that a runtime has printed. It
// is -1 for an empty stack.
func ChooseLocation(outermostFirst []evidence.Frame) int {
	best := -1
	rate := func(i int) relevance {
		f := outermostFirst[i]
		// Cython gives the frames of a compiled module the names of its own sources, without their directory.
		f.Packaged = isPackaged(f.File) || words.HasPrefix(path.Ext(f.File), ".pyx", ".pxi", ".pxd")
		f.Function = cmp.Or(f.Function, "?")
		return relevanceOf(f, false)
	}
	for i := range outermostFirst {
		if best < 0 || rate(i) >= rate(best) {
			best = i
		}
	}
	return best
}
