package survey

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file tells what a thread is doing from what /proc shows of it.

// activityOf says what a thread is doing, as if it were outside MPI.
func activityOf(pid, tid int) evidence.Activity {
	if activity := activityOfState(proc.TaskOf(pid, tid).State); activity != evidence.Sleeping {
		return activity
	}
	if call, known := proc.BlockedIn(pid, tid); known {
		return activityOfSystemCall(call)
	}
	return activityOfWaitChannel(string(proc.Read(pid, "wchan")))
}

// activityOfState goes by a thread's state, as ps shows it.
func activityOfState(state byte) evidence.Activity {
	switch state {
	case 'T':
		return evidence.Stopped
	case 't':
		return evidence.Debugged
	case 'D':
		return evidence.InIO
	case 'S':
		return evidence.Sleeping
	}
	return evidence.Computing
}

// activityOfSystemCall goes by the system call that a thread sleeps in.
func activityOfSystemCall(call proc.SystemCall) evidence.Activity {
	switch call.Number {
	case unix.SYS_FUTEX, unix.SYS_FLOCK, unix.SYS_FCNTL, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP:
		return evidence.OnLock
	case unix.SYS_WAIT4, unix.SYS_WAITID:
		return evidence.OnChild
	case unix.SYS_READ, unix.SYS_READV:
		if call.First == unix.Stdin {
			return evidence.OnStdin
		}
		return evidence.InIO
	case unix.SYS_WRITE, unix.SYS_WRITEV:
		if call.First == unix.Stdout || call.First == unix.Stderr {
			return evidence.OnStdout
		}
		return evidence.InIO
	case unix.SYS_OPENAT, unix.SYS_PREAD64, unix.SYS_PWRITE64, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_SENDTO,
		unix.SYS_SENDMSG, unix.SYS_CONNECT, unix.SYS_ACCEPT:
		return evidence.InIO
	}
	return evidence.Sleeping
}

// activityOfWaitChannel goes by the name of the kernel function that a process sleeps in. Unlike the system call, that
// can be read where ptrace is refused. A process that opens a named pipe sleeps in wait_for_partner.
func activityOfWaitChannel(name string) evidence.Activity {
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

// obstacleInMPI returns an activity if it keeps a thread from going on with an MPI call, and otherwise "". Spinning,
// sleeping and taking locks do not, since those are how libraries wait.
func obstacleInMPI(a evidence.Activity) evidence.Activity {
	if a == evidence.Stopped || a == evidence.Debugged || a == evidence.OnStdout {
		return a
	}
	return ""
}
