package hung

import (
	"errors"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

// This file tests whether a path hangs, without leaving a thread of this process blocked on it.

// resolveCached makes openat2 fail with EAGAIN where it would have to ask a file system. It came with Linux 5.12.
const resolveCached = 0x20

// Probe returns an *Error if a lookup of path takes longer than limit. It may
// start a child, so it must run before the process has a proc.Reaper.
//
// Unlike Within, it leaves no thread behind. That matters where other processes
// use the same path: a second lookup of a name waits for the first in a way that
// not even SIGKILL ends, and its process cannot finish exiting until then.
func Probe(limit time.Duration, path string) error {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: resolveCached}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err == nil {
		_ = unix.Close(fd)
	}
	if !errors.Is(err, unix.EAGAIN) { // The answer was in the kernel's cache, or the kernel is too old to say.
		return nil
	}
	lookup := exec.Command("/bin/sh", "-c", `test -e "$1"`, "rankrun-probe", path)
	lookup.Dir = "/"
	lookup.Env = []string{}
	if err := lookup.Start(); err != nil {
		return nil // Without a child nothing is known, and the path is taken to work.
	}
	finished := Finishes(limit, func() { _ = lookup.Wait() })
	if finished {
		return nil
	}
	_ = lookup.Process.Kill() // It fails only if the child has just ended.
	return &Error{path, limit}
}
