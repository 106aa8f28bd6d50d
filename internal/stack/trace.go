package stack

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/proc"
)

// stopPatience is how long threads get to stop. Those that have are held for no longer.
const stopPatience = time.Second

// A capture is a thread's registers and the top of its stack, at one moment.
type capture struct {
	*Process
	*Thread
	registers registers
	top       []byte // from topAt
	topAt     uint64
}

func (c *capture) keep(r registers) {
	const redZone, size = 128, 64 << 10
	sp, _ := r.get(stackPointer)
	c.registers, c.topAt, c.top = r, sp-redZone, make([]byte, size)
	n, _ := c.memory.ReadAt(c.top, int64(c.topAt)) // the stack may end sooner
	c.top = c.top[:n]
}

// peek takes what the kernel says of a thread that sleeps, which is less than a stop would give.
func (c *capture) peek() bool {
	call, ok := proc.BlockedIn(c.Pid, c.Tid)
	if ok {
		r := registers{pc: call.PC}
		r.set(stackPointer, call.SP)
		c.keep(r)
	}
	return ok
}

// mayStop reports whether a stop would do the thread no harm, and would come.
func (c *capture) mayStop() bool {
	call, blocked := proc.BlockedIn(c.Pid, c.Tid)
	return !blocked || proc.TaskOf(c.Pid, c.Tid).State != 'D' && (call.Number < 0 || bearsStop(call.Number))
}

// captureAll stops all threads at once, since each that stops frees a CPU for the next. It never waits
// for a child: the process's Reaper would take that news. If this process dies, the kernel lets all go.
func captureAll(captures []*capture) {
	done := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread() // the thread must not end, for it may have started ranks
		var running, stopped []*capture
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
			running = slices.DeleteFunc(running, func(c *capture) bool {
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

// refusal names the likely cause of a failure to trace a process, or to open its memory.
func refusal(pid int, err error) error {
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	info, errOwner := os.Stat(fmt.Sprintf("/proc/%d/mem", pid))
	return explainRefusal(err, circumstances{
		gone: errOwner != nil || !proc.Alive(pid), tracer: proc.Status(pid, "TracerPid"), scope: strings.TrimSpace(string(scope)),
		otherUser: proc.Status(pid, "Uid") != fmt.Sprint(os.Getuid()), filtered: proc.Status(os.Getpid(), "Seccomp") == "2",
		undumpable: errOwner == nil && proc.Owner(info) != os.Getuid(),
	})
}

type circumstances struct {
	gone, otherUser, undumpable, filtered bool
	tracer, scope                         string
}

func explainRefusal(err error, c circumstances) error {
	switch {
	case c.gone:
		return ErrGone
	case c.tracer != "" && c.tracer != "0":
		return errors.New("ptrace is refused, because a debugger or tracer is attached already")
	case c.otherUser:
		return errors.New("ptrace is refused, because the process belongs to another user")
	case c.undumpable:
		return errors.New("ptrace is refused, because the program is set-id or unreadable, or has made itself undumpable")
	case c.scope == "1":
		return errors.New("ptrace is refused, because kernel.yama.ptrace_scope is 1, which admits only a rank's launcher; start the job with rankrun")
	case c.scope == "2" || c.scope == "3":
		return fmt.Errorf("ptrace is refused, because kernel.yama.ptrace_scope is %s; an admin can lower it", c.scope)
	case c.filtered:
		return errors.New("ptrace is refused, most likely by a container's seccomp filter; in Docker, add --cap-add SYS_PTRACE")
	}
	errno, _ := errors.AsType[unix.Errno](err)
	return fmt.Errorf("ptrace is refused (%w), perhaps by a security module", errno)
}

// ErrGone is the error of a process that has ended.
var ErrGone = errors.New("the process has ended")
