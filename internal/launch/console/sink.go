package console

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A clock tells the time that has passed outside of writes. A rank is not slow
// to end its line because the reader of the output is.
type clock struct {
	start   time.Time
	blocked time.Duration
	writing atomic.Int64 // when the present write began, as time since start; 0 outside one
}

func (c *clock) now() time.Duration { return time.Since(c.start) - c.blocked }

// wait stops the clock for a write, an open or a close, until its result is called.
func (c *clock) wait() (over func()) {
	began := time.Since(c.start)
	c.writing.Store(int64(began))
	return func() {
		c.writing.Store(0)
		c.blocked += time.Since(c.start) - began
	}
}

// A sink is one destination.
type sink struct {
	merger
	name  string
	fd    int
	users int // the sources of a file; it is closed with the last
	clock *clock
	grown bool
	err   error
}

func newSink(name string, fd, buffer int, clock *clock) *sink {
	s := &sink{name: name, fd: fd, clock: clock}
	s.out = bufio.NewWriterSize(s, buffer)
	return s
}

// openFile opens a file for output, and makes its directory.
func openFile(path string, truncate bool) (int, error) {
	flags := syscall.O_WRONLY | syscall.O_CREAT | syscall.O_APPEND | syscall.O_CLOEXEC | syscall.O_NONBLOCK // a FIFO with no reader fails at once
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

// Write uses the bare descriptor, since an os.File would kill the process on a
// closed stdout, and would fail on one that another program made non-blocking.
func (s *sink) Write(data []byte) (int, error) {
	defer s.clock.wait()()
	if len(data) > proc.UsualPipe && !s.grown {
		s.grown = true
		proc.WidenPipe(s.fd, 1<<20)
	}
	for rest := data; len(rest) > 0 && s.err == nil; {
		n, err := syscall.Write(s.fd, rest)
		switch {
		case err == nil:
			rest = rest[n:]
		case errors.Is(err, syscall.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLOUT}}, -1) // the next write tells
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
		return exit.Errorf(exit.Signal(syscall.SIGPIPE), "ended the job, because the program that read its %s has gone", s.name)
	}
	return exit.Errorf(exit.Failure, "ended the job, because its output would be lost: cannot write to %s: %v", s.name, s.err)
}

func sameFile(a, b int) bool {
	var statA, statB syscall.Stat_t
	return syscall.Fstat(a, &statA) == nil && syscall.Fstat(b, &statB) == nil && statA.Dev == statB.Dev && statA.Ino == statB.Ino
}
