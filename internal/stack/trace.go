package stack

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/proc"
)

// stopPatience is how long threads get to stop. Those that have are held for no longer.
const stopPatience = time.Second

// A tracee is a thread that is being captured.
type tracee struct {
	Pid int
	*Thread
}

func openMemory(pid int) (*os.File, error) { return os.Open(fmt.Sprintf("/proc/%d/mem", pid)) }

// keep copies the top of the stack. It holds a descriptor only meanwhile, since the agent may have few to spare.
func (c tracee) keep(r registers) {
	const redZone, size = 128, 64 << 10
	memory, err := openMemory(c.Pid)
	if err != nil {
		c.Err = refusal(c.Pid, err)
		return
	}
	defer memory.Close()
	sp, _ := r.get(stackPointer)
	top := make([]byte, size)
	n, _ := memory.ReadAt(top, int64(sp-redZone)) // the stack may end sooner
	c.captured = &capture{Request: c.Request, PC: r.pc, Registers: r.values, Known: r.known, Top: top[:n], TopAt: sp - redZone}
}

// peek takes what the kernel says of a thread that sleeps, which is less than a stop would give.
func (c tracee) peek() bool {
	call, ok := proc.BlockedIn(c.Pid, c.Tid)
	if ok {
		r := registers{pc: call.PC}
		r.set(stackPointer, call.SP)
		c.keep(r)
	}
	return ok
}

// mayStop reports whether a stop would do the thread no harm, and would come.
func (c tracee) mayStop() bool {
	call, blocked := proc.BlockedIn(c.Pid, c.Tid)
	return !blocked || proc.TaskOf(c.Pid, c.Tid).State != 'D' && (call.Number < 0 || bearsStop(call.Number))
}

// captureAll stops all threads at once, since each that stops frees a CPU for the next. It never waits
// for a child: the process's Reaper would take that news. If this process dies, the kernel lets all go.
func captureAll(captures []tracee) {
	done := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread() // the thread must not end, for it may have started ranks
		var running, stopped []tracee
		for _, c := range captures {
			if !c.mayStop() && c.peek() {
				continue
			}
			if err := errors.Join(unix.PtraceSeize(c.Tid), unix.PtraceInterrupt(c.Tid)); err == nil {
				running = append(running, c)
			} else if !c.peek() {
				c.Err = refusal(c.Pid, err)
			}
		}
		for began := time.Now(); len(running) > 0 && time.Since(began) < stopPatience; time.Sleep(100 * time.Microsecond) {
			running = slices.DeleteFunc(running, func(c tracee) bool {
				r, err := readRegisters(c.Tid)
				if err == nil {
					c.keep(r)
					stopped = append(stopped, c)
				}
				return err == nil
			})
		}
		for _, c := range stopped {
			release(c.Tid)
		}
		var late [][2]int
		for _, c := range running {
			if late = append(late, [2]int{c.Pid, c.Tid}); !c.peek() {
				c.Err = errors.New("it did not stop in time to be looked at")
			}
		}
		close(done)
		releaseLate(late)
	}()
	<-done
}

// releaseLate lets go of threads as they stop, however long they stay in the kernel.
func releaseLate(threads [][2]int) {
	for ; len(threads) > 0; time.Sleep(5 * time.Millisecond) {
		threads = slices.DeleteFunc(threads, func(t [2]int) bool {
			if _, err := readRegisters(t[1]); err == nil {
				release(t[1])
				return true
			}
			return !proc.TaskOf(t[0], t[1]).Alive()
		})
	}
}

// release passes on a signal that the thread has stopped for instead.
func release(tid int) {
	var info unix.Siginfo
	var signal uintptr
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0, uintptr(unsafe.Pointer(&info)), 0, 0)
	if errno == 0 && info.Code>>8 != unix.PTRACE_EVENT_STOP {
		signal = uintptr(info.Signo)
	}
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(tid), 0, signal, 0, 0) // it may have been killed
}
