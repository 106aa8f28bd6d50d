package stack

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file captures one thread: its registers and the top of its stack.

// A target is a thread that is to be captured.
type target struct {
	*Thread
	pid       int
	topSize   int  // how much of its stack to copy
	forceStop bool // stop it even in a system call that a stop disturbs; tests use this to force that race
}

func openMemory(pid int) (*os.File, error) { return os.Open(fmt.Sprintf("/proc/%d/mem", pid)) }

// captureFrom stores registers, and the top of the stack that they point to, in the Thread. It opens the process's
// memory anew each time, because the agent may have few descriptors to spare.
func (th target) captureFrom(r registers) {
	const redZone = 128 // the bytes below the stack pointer that a function may use
	memory, err := openMemory(th.pid)
	if err != nil {
		th.Err = explainTraceError(th.pid, err)
		return
	}
	defer memory.Close()
	sp, _ := r.get(stackPointer)
	top := make([]byte, th.topSize)
	n, _ := memory.ReadAt(top, int64(sp-redZone)) // A short read means that the stack ends sooner.
	th.captured = &capture{
		Request: th.Request, PC: r.pc, Registers: r.values, Known: r.known, Top: top[:n], TopAt: sp - redZone,
	}
}

// captureIfStopped captures a thread that has stopped, or records that it has ended. It reports whether it did either.
func (th target) captureIfStopped() bool {
	var k unix.PtraceRegs
	switch {
	case unix.PtraceGetRegs(th.Tid, &k) == nil:
		th.captureFrom(dwarfRegisters(&k))
	case unix.Tgkill(th.pid, th.Tid, 0) != nil:
		th.Err = ErrGone
	default:
		return false
	}
	return true
}

// captureIfBlocked captures a thread that is blocked, without a stop, and reports whether it was blocked.
func (th target) captureIfBlocked() bool {
	call, ok := proc.BlockedIn(th.pid, th.Tid)
	if ok {
		th.captureBlocked(call)
	}
	return ok
}

// captureIfBlockedOrFail is captureIfBlocked, but gives err to a thread that is not blocked.
func (th target) captureIfBlockedOrFail(err error) {
	captured := th.captureIfBlocked()
	if !captured {
		th.Err = err
	}
}

// captureBlocked captures a thread from the two registers that /proc shows of it, which is less than a stop gives.
func (th target) captureBlocked(call proc.SystemCall) {
	r := registers{pc: call.PC}
	r.set(stackPointer, call.SP)
	th.captureFrom(r)
}

// isSafeToStopIn reports whether a thread that is blocked in a call would stop promptly, and unharmed.
func (th target) isSafeToStopIn(call proc.SystemCall) bool {
	const uninterruptible = 'D'
	if proc.TaskOf(th.pid, th.Tid).State == uninterruptible {
		return false
	}
	return call.Number < 0 || slices.Contains(stopSafeCalls(), call.Number)
}
