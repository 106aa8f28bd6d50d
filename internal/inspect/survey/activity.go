package survey

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// activityOf says what a thread is doing, as if it were outside MPI.
func activityOf(pid, tid int) evidence.Activity {
	switch proc.TaskOf(pid, tid).State {
	case 'T':
		return evidence.Stopped
	case 't':
		return evidence.Debugged
	case 'D':
		return evidence.InIO
	case 'S':
	default:
		return evidence.Computing
	}
	call, known := proc.BlockedIn(pid, tid)
	if !known {
		return byChannel(string(proc.Read(pid, "wchan")))
	}
	switch call.Number {
	case unix.SYS_FUTEX, unix.SYS_FLOCK, unix.SYS_FCNTL, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP:
		return evidence.OnLock
	case unix.SYS_WAIT4, unix.SYS_WAITID:
		return evidence.OnChild
	case unix.SYS_READ, unix.SYS_READV:
		if call.First == 0 {
			return evidence.OnStdin
		}
	case unix.SYS_WRITE, unix.SYS_WRITEV:
		if call.First == 1 || call.First == 2 {
			return evidence.OnStdout
		}
	case unix.SYS_OPENAT, unix.SYS_PREAD64, unix.SYS_PWRITE64, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_CONNECT, unix.SYS_ACCEPT:
	default:
		return evidence.Sleeping
	}
	return evidence.InIO
}

// byChannel goes by the kernel function that a process sleeps in, which can be read where ptrace is refused.
func byChannel(name string) evidence.Activity {
	switch {
	case strings.Contains(name, "futex"):
		return evidence.OnLock
	case name == "do_wait":
		return evidence.OnChild
	case strings.Contains(name, "read") || strings.Contains(name, "write") || strings.Contains(name, "partner"):
		return evidence.InIO
	}
	return evidence.Sleeping
}

// hindrance keeps only what holds up a thread that is in MPI. Libraries spin, sleep and take locks while they wait.
func hindrance(a evidence.Activity) evidence.Activity {
	if a == evidence.Stopped || a == evidence.Debugged || a == evidence.OnStdout {
		return a
	}
	return ""
}
