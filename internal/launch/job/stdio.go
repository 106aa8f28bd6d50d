package job

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/launch/fleet"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file connects a job to the process's stdin and stdout.

func describeStdio(format console.Format) jobstate.Stdio {
	stdio := jobstate.Stdio{StdinIsTerminal: fleet.IsTerminal(0), HasOutputFiles: format.HasFiles()}
	if !format.Redirected() {
		stdio.Terminal = stdoutTerminal()
	}
	return stdio
}

// stdoutTerminal returns nil if stdout is not a terminal.
func stdoutTerminal() *jobinfo.Terminal {
	size, err := unix.IoctlGetWinsize(1, unix.TIOCGWINSZ)
	if err != nil {
		return nil
	}
	return &jobinfo.Terminal{Rows: size.Row, Columns: size.Col}
}

// followTerminalSize posts each change of the terminal's size, for as long as the process runs.
func followTerminalSize(post func(step.Event)) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			post(jobstate.TerminalResized{Terminal: stdoutTerminal()})
		}
	}()
}

func originOf(source jobstate.Source, rank jobinfo.Proc, stream jobinfo.Stream) console.Origin {
	return console.Origin{
		Proc: rank, Stream: stream, WorldSize: source.WorldSize, Host: source.Host, Hostname: source.Hostname,
	}
}

// A stdinReader reads the job's input.
type stdinReader struct{ prepared sync.Once }

// read waits for some input, or for its end.
func (r *stdinReader) read() step.Event {
	// A job in the background is stopped when it reads the terminal. With SIGTTIN ignored, the read fails instead.
	r.prepared.Do(func() { signal.Ignore(syscall.SIGTTIN) })
	buffer := make([]byte, 128<<10)
	for {
		n, err := syscall.Read(0, buffer)
		switch {
		case err == nil:
			return jobstate.StdinRead{Data: buffer[:n]}
		case errors.Is(err, syscall.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, -1) // the next read meets any error
		case errors.Is(err, syscall.EIO) && fleet.IsTerminal(0): // until the job is in the foreground again
			time.Sleep(200 * time.Millisecond)
		case errors.Is(err, syscall.EBADF): // nohup leaves stdin open for writing only, which means no input
			return jobstate.StdinRead{}
		case !errors.Is(err, syscall.EINTR):
			return jobstate.StdinRead{Err: err}
		}
	}
}
