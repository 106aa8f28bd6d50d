package stack

import (
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file resumes a stopped thread so that its program sees nothing of the stop. A stop interrupts a system call as a
// signal does. The kernel restarts most calls by itself. Two kinds need help, which is given where repairsCalls is
// true:
//
//   - A call that has failed with EINTR, such as epoll_wait, is made again.
//   - A transfer that has returned part of its count, such as a write to a pipe, is finished. The thread is set back to
//     its system call instruction with arguments for the rest, and followed until that is done. Then it gets back its
//     registers, with the whole count as the result.

// A tracee is a thread that a Tracer is attached to.
type tracee struct {
	pid, tid  int
	mayFinish bool // a transfer that is cut short is to be finished

	rest     *transfer       // of the call that is being finished; nil before that
	returned unix.PtraceRegs // as that call left them
	inKernel bool            // the call for a part of the rest has begun
}

// A stop is why a tracee has stopped.
type stop struct {
	signal   unix.Signal // that it was about to be given, if any
	atCall   bool        // it enters or leaves a system call
	suspends bool        // its process is being stopped, as by SIGSTOP
}

func ptrace(request, tid int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// readStop asks the kernel whether a tracee has stopped, and why.
func readStop(tid int) (s stop, stopped bool) {
	const eventShift = 8        // si_code has the ptrace event above the signal
	const syscallStopBit = 0x80 // set by PTRACE_O_TRACESYSGOOD
	var info unix.Siginfo
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0,
		uintptr(unsafe.Pointer(&info)), 0, 0)
	switch signal := unix.Signal(info.Signo); {
	case errno != 0:
		return s, false
	case info.Code>>eventShift == unix.PTRACE_EVENT_STOP:
		s.suspends = signal != unix.SIGTRAP
	case signal == unix.SIGTRAP && info.Code == int32(unix.SIGTRAP)|syscallStopBit:
		s.atCall = true
	default:
		s.signal = signal
	}
	return s, true
}

// resume lets a stopped tracee go on, and reports whether it has detached from it. It stays attached while a transfer
// is being finished. Errors of ptrace are ignored here: they mean that the thread has been killed, which the Tracer
// finds out by itself.
func (e *tracee) resume(s stop) (detached bool) {
	var k unix.PtraceRegs
	if unix.PtraceGetRegs(e.tid, &k) != nil {
		return false
	}
	// A real signal would have interrupted the call even without a tracer, so such a call is not repaired.
	interrupted := s.suspends || s.signal != 0 && !isIgnored(e.pid, s.signal)
	switch {
	case e.rest == nil && !interrupted:
		return e.repair(&k)
	case e.rest == nil:
		return e.detach(s.signal)
	case s.atCall && !e.inKernel:
		e.inKernel = true
	case s.atCall:
		e.inKernel = false
		more := e.rest.advance(resultOf(&k))
		if !more {
			return e.finish(0)
		}
		e.rewindForRest()
	case interrupted:
		return e.finish(s.signal)
	}
	_ = unix.PtraceSyscall(e.tid, 0)
	return false
}

// repair undoes what the first stop has done to a system call, for which it may write the thread's registers. It
// reports whether it has detached.
func (e *tracee) repair(k *unix.PtraceRegs) (detached bool) {
	result := resultOf(k)
	if result <= 0 && result != -int64(unix.EINTR) {
		return e.detach(0)
	}
	call, ok := e.returningFrom(k)
	switch {
	case !ok, result > 0 && !e.mayFinish:
	case result > 0:
		e.rest = remainderOf(e.pid, call, uint64(result))
	case slices.Contains(callsFailedByStop(), call.number):
		setRestart(k)
		_ = unix.PtraceSetRegs(e.tid, k)
	}
	if e.rest == nil {
		return e.detach(0)
	}
	e.returned = *k
	e.rewindForRest()
	_ = unix.PtraceSyscall(e.tid, 0)
	return false
}

// rewindForRest sets the thread's registers so that it makes the call for the next part of the transfer.
func (e *tracee) rewindForRest() {
	k := e.returned
	rewindToCall(&k, e.rest.next())
	_ = unix.PtraceSetRegs(e.tid, &k)
}

// finish restores the registers of the original call, with all that has been transferred as its result, and detaches.
func (e *tracee) finish(signal unix.Signal) (detached bool) {
	setResult(&e.returned, e.rest.done)
	_ = unix.PtraceSetRegs(e.tid, &e.returned)
	return e.detach(signal)
}

// detach lets the thread go, and delivers the signal that it has stopped for, if any.
func (e *tracee) detach(signal unix.Signal) (detached bool) {
	return ptrace(unix.PTRACE_DETACH, e.tid, uintptr(signal)) == nil
}

// reap collects a thread that has ended while attached, since its process cannot be collected before that. The main
// thread is an exception: its status is the process's, and belongs to the parent.
func (e *tracee) reap() {
	if e.tid != e.pid {
		_, _ = unix.Wait4(e.tid, nil, unix.WNOHANG|unix.WALL, nil) // It fails if the Reaper has done it already.
	}
}

// isIgnored reports whether a signal has no effect on a process. Such a signal interrupts only a thread that is traced.
func isIgnored(pid int, signal unix.Signal) bool {
	isIn := func(set string) bool {
		mask, _ := strconv.ParseUint(proc.Status(pid, set), 16, 64) // The kernel writes only valid numbers.
		return mask>>(signal-1)&1 != 0
	}
	harmless := slices.Contains([]unix.Signal{unix.SIGCHLD, unix.SIGWINCH, unix.SIGURG, unix.SIGCONT}, signal)
	return isIn("SigIgn") || harmless && !isIn("SigCgt")
}

// callsFailedByStop lists the system calls that may fail with EINTR after a stop, and that can be made again as they
// were.
// Those on sockets do so if the socket has a timeout.
func callsFailedByStop() []int {
	return append(archCallsFailedByStop(),
		unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2, unix.SYS_RT_SIGTIMEDWAIT, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP,
		unix.SYS_IO_GETEVENTS, unix.SYS_IO_URING_ENTER, unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_CONNECT,
		unix.SYS_READ, unix.SYS_READV, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG,
		unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG, unix.SYS_SENDFILE)
}
