package console

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file writes to one destination: stdout, stderr or a file.

// A sink is one destination.
type sink struct {
	merger
	name    string
	fd      int
	refs    int // the streams that write to a file, which is closed with the last
	clock   *clock
	widened bool
	err     error
}

func newSink(name string, fd, buffer int, clock *clock) *sink {
	s := &sink{name: name, fd: fd, clock: clock}
	s.out = bufio.NewWriterSize(s, buffer)
	return s
}

// openFile opens a file for output, and makes its directory.
func openFile(path string, truncate bool) (int, error) {
	// With O_NONBLOCK, a FIFO that has no reader fails at once and does not hang.
	flags := syscall.O_WRONLY | syscall.O_CREAT | syscall.O_APPEND | syscall.O_CLOEXEC | syscall.O_NONBLOCK
	if truncate {
		flags |= syscall.O_TRUNC
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return 0, fmt.Errorf("cannot make the directory for the output file %s: %w", path, errors.Unwrap(err))
	}
	fd, err := syscall.Open(path, flags, 0o666)
	if err != nil {
		return 0, fmt.Errorf("cannot make the output file %s: %w", path, err)
	}
	return fd, nil
}

// Write writes all of data, and keeps any error in s.err instead of returning it. It uses the bare descriptor, since an
// os.File would kill the process on a closed stdout, and would fail on one that another program has made non-blocking.
func (s *sink) Write(data []byte) (int, error) {
	resume := s.clock.pause()
	defer resume()
	if len(data) > proc.UsualPipe && !s.widened {
		s.widened = true
		proc.WidenPipe(s.fd, 1<<20)
	}
	for rest := data; len(rest) > 0 && s.err == nil; {
		n, err := syscall.Write(s.fd, rest)
		switch {
		case err == nil:
			rest = rest[n:]
		case errors.Is(err, syscall.EAGAIN):
			// If the poll fails, the next write finds out why.
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLOUT}}, -1)
		case !errors.Is(err, syscall.EINTR):
			s.err = err
		}
	}
	return len(data), nil
}

// failure says why the sink takes no more, or is nil.
func (s *sink) failure() *exit.Error {
	switch {
	case s.err == nil:
		return nil
	case errors.Is(s.err, syscall.EPIPE):
		return exit.Errorf(exit.Signal(syscall.SIGPIPE),
			"ended the job, because the program that read its %s has gone", s.name)
	}
	return exit.Errorf(exit.Failure,
		"ended the job, because its output would be lost: cannot write to %s: %v", s.name, s.err)
}

func sameFile(a, b int) bool {
	var statA, statB syscall.Stat_t
	if syscall.Fstat(a, &statA) != nil || syscall.Fstat(b, &statB) != nil {
		return false
	}
	return statA.Dev == statB.Dev && statA.Ino == statB.Ino
}
