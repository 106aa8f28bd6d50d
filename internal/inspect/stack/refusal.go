package stack

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file explains to the user why a process cannot be traced.

// explainTraceError names the likely cause of a failure to trace a process, or to open its memory.
func explainTraceError(pid int, err error) error {
	const seccompFilterMode = "2"
	if isOutOfFiles(err) { // The files that tell the other causes apart could not be opened either.
		return errOutOfFiles
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // It is absent without Yama.
	memory, errStat := os.Stat(fmt.Sprintf("/proc/%d/mem", pid))
	return explainRefusal(err, traceConditions{
		gone:       errStat != nil || !proc.Alive(pid),
		otherUser:  proc.Status(pid, "Uid") != fmt.Sprint(os.Getuid()),
		undumpable: errStat == nil && proc.Owner(memory) != os.Getuid(),
		filtered:   proc.Status(os.Getpid(), "Seccomp") == seccompFilterMode,
		tracer:     proc.Status(pid, "TracerPid"),
		scope:      strings.TrimSpace(string(scope)),
	})
}

// traceConditions holds the facts that decide whether the kernel lets this process trace another.
type traceConditions struct {
	gone, otherUser bool
	undumpable      bool   // the kernel has given its files in /proc to root
	filtered        bool   // this process runs under a seccomp filter
	tracer          string // the pid of its tracer, or "0"
	scope           string // Yama's ptrace_scope
}

func explainRefusal(err error, c traceConditions) error {
	switch {
	case c.gone:
		return ErrGone
	case c.tracer != "" && c.tracer != "0":
		return errors.New("ptrace is refused, because a debugger or tracer is attached already")
	case c.otherUser:
		return errors.New("ptrace is refused, because the process belongs to another user")
	case c.undumpable:
		return errors.New("ptrace is refused, because the program is set-id or unreadable, " +
			"or has made itself undumpable")
	case c.scope == "1":
		return errors.New("ptrace is refused, because kernel.yama.ptrace_scope is 1, " +
			"which admits only a rank's launcher; start the job with rankrun")
	case c.scope == "2" || c.scope == "3":
		return fmt.Errorf("ptrace is refused, because kernel.yama.ptrace_scope is %s; an admin can lower it", c.scope)
	case c.filtered:
		return errors.New("ptrace is refused, most likely by a container's seccomp filter; " +
			"in Docker, add --cap-add SYS_PTRACE")
	}
	errno, _ := errors.AsType[unix.Errno](err)
	return fmt.Errorf("ptrace is refused (%w), perhaps by a security module", errno)
}

// ErrGone is the error of a process that has ended.
var ErrGone = errors.New("the process has ended")

var errOutOfFiles = errors.New("rankrun has too many open files; raise ulimit -n")

func isOutOfFiles(err error) bool { return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) }
