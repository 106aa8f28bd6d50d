package stack

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// A target is a thread that is to be captured.
type target struct {
	*Thread
	pid     int
	topSize int  // how much of its stack to copy
	anyway  bool // stop it even in a call that a stop harms, as a test does to stand for bad luck
}

func openMemory(pid int) (*os.File, error) { return os.Open(fmt.Sprintf("/proc/%d/mem", pid)) }

// keep copies the top of the stack. It holds a descriptor only meanwhile, since the agent may have few to spare.
func (c target) keep(r registers) {
	const redZone = 128
	memory, err := openMemory(c.pid)
	if err != nil {
		c.Err = refusal(c.pid, err)
		return
	}
	defer memory.Close()
	sp, _ := r.get(stackPointer)
	top := make([]byte, c.topSize)
	n, _ := memory.ReadAt(top, int64(sp-redZone)) // the stack may end sooner
	c.captured = &capture{
		Request: c.Request, PC: r.pc, Registers: r.values, Known: r.known, Top: top[:n], TopAt: sp - redZone,
	}
}

// keepIfStopped reports whether there is no more to wait for.
func (c target) keepIfStopped() bool {
	var k unix.PtraceRegs
	switch {
	case unix.PtraceGetRegs(c.Tid, &k) == nil:
		c.keep(dwarfRegisters(&k))
	case unix.Tgkill(c.pid, c.Tid, 0) != nil:
		c.Err = ErrGone
	default:
		return false
	}
	return true
}

// peek takes what the kernel says of a thread that sleeps, which is less than a stop would give.
func (c target) peek() bool {
	call, ok := proc.BlockedIn(c.pid, c.Tid)
	if ok {
		c.keepBlocked(call)
	}
	return ok
}

func (c target) keepBlocked(call proc.SystemCall) {
	r := registers{pc: call.PC}
	r.set(stackPointer, call.SP)
	c.keep(r)
}

// bearsStopIn reports whether a stop would do no harm to a thread that is blocked in a call, and would come.
func (c target) bearsStopIn(call proc.SystemCall) bool {
	return proc.TaskOf(c.pid, c.Tid).State != 'D' && (call.Number < 0 || slices.Contains(bearingStops(), call.Number))
}
