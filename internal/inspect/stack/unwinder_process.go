package stack

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/inspect/pystack"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file is the Sampler's side of the unwinder: it starts the process, asks it questions and kills it.

// These say why an unwinder gave no answer. Each follows "because", or a colon.
var (
	errCancelled = errors.New("the job ended before its program and libraries had been read")
	errLate      = errors.New("the program and its libraries could not be read in time")
	errNoMemory  = errors.New("the process that reads the program and its libraries ran out of memory")
	errKilled    = errors.New("the process that reads the program and its libraries was killed, " +
		"perhaps for lack of memory")
	errNoProcess = errors.New("rankrun could not start one more process; see ulimit -u, or the cgroup's pids.max")
)

// An unwinderProcess is a running unwinder, as its Sampler sees it.
type unwinderProcess struct {
	reaper  *proc.Reaper // may be nil
	pid     int
	socket  *os.File
	answers *bufio.Reader
	ended   chan syscall.WaitStatus
}

func startUnwinder(reaper *proc.Reaper, config settings) (*unwinderProcess, error) {
	// The unwinder takes about five threads, and must leave some for the ranks.
	const minTaskRoom = 16
	if proc.TaskRoom() < minTaskRoom {
		return nil, errNoProcess
	}
	pair, err := proc.SocketPair()
	if err != nil {
		return nil, explainStart(err)
	}
	defer pair.CloseTheirs()
	c := &unwinderProcess{
		reaper:  reaper,
		socket:  pair.Ours,
		answers: bufio.NewReader(pair.Ours),
		ended:   make(chan syscall.WaitStatus, 1),
	}
	// The unwinder is started through a shell, because this program's file may be on a file system that hangs. While a
	// fork waits for its exec, Go's runtime cannot collect garbage, and so soon stops altogether. With a shell in
	// between, only the shell waits. The direct start is the fallback where there is no shell, or no path for it.
	err = syscall.ENOENT
	if self, ok := pathForChildren(); ok {
		err = c.start(pair.Theirs, "/bin/sh", "sh", "-c", "exec "+self+" "+UnwinderRole)
	}
	if errors.Is(err, syscall.ENOENT) {
		err = c.start(pair.Theirs, proc.Self, "rankrun", UnwinderRole)
	}
	if err != nil {
		c.socket.Close()
		return nil, explainStart(err)
	}
	_, _ = c.socket.Write(encode(&config)) // If it has died already, reading its first answer fails.
	return c, nil
}

// pathForChildren returns a path by which a child can run this program. There is none if the program is unreadable or
// has capabilities, for then its directory in /proc is closed to others.
func pathForChildren() (path string, ok bool) {
	const dumpableByUser = 1
	number, errLink := os.Readlink("/proc/self") // In a container, /proc may use other pids than Getpid does.
	dumpable, err := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	return "/proc/" + number + "/exe", errLink == nil && err == nil && dumpable == dumpableByUser
}

func (c *unwinderProcess) start(socket uintptr, path string, argv ...string) (err error) {
	start := proc.StartWithoutReaper
	if c.reaper != nil {
		start = c.reaper.Start
	}
	c.pid, err = start(path, argv, &syscall.ProcAttr{
		Dir: "/", Env: []string{"GOMAXPROCS=1", "GOTRACEBACK=none"}, Files: []uintptr{socket, socket, socket},
		// Outside cgroups, Linux shares the CPUs evenly among sessions. In one of its own, the unwinder is not starved
		// by hundreds of ranks that spin.
		Sys: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
	}, proc.OnEnd(c.ended))
	return err
}

func explainStart(err error) error {
	switch {
	case isOutOfFiles(err):
		return errOutOfFiles
	case errors.Is(err, syscall.EAGAIN):
		return errNoProcess
	}
	return fmt.Errorf("the process that reads the program and its libraries could not be started (%w)", err)
}

// kill kills the unwinder and waits briefly for its end. A hung file system can hold even a killed process, and in that
// case the Reaper is told not to wait for it.
func (c *unwinderProcess) kill() {
	const timeout = 200 * time.Millisecond
	if len(c.ended) == 0 {
		_ = syscall.Kill(c.pid, syscall.SIGKILL) // It fails only if the process has just ended.
	}
	c.socket.Close()
	select {
	case <-c.ended:
	case <-time.After(timeout):
		if c.reaper != nil {
			c.reaper.AbandonUnwaited()
		}
	}
}

// ask sends a question about each process, calls accept with each answer, and returns how many were answered. After an
// error the unwinder is of no more use.
func (c *unwinderProcess) ask(
	ctx context.Context, processes []*Process, deadline time.Time, accept func(*Process, *answer),
) (int, error) {
	_ = c.socket.SetDeadline(deadline) // It cannot fail on a pollable socket that is open.
	// Questions go out ahead of the answers, since on a crowded host each turn to run is long in coming. Descriptors
	// that are on their way count against ulimit -n, so only a few do.
	const maxInFlight = 8
	questions := make(chan *question, maxInFlight)
	defer close(questions)
	go func() {
		for q := range questions {
			_ = c.send(q) // A failure shows when the answer does not come.
		}
	}()
	stopWatching := context.AfterFunc(ctx, func() { c.socket.Close() })
	defer stopWatching()
	var threads []int // how many each question has
	for answered, p := range processes {
		for len(threads) < min(answered+maxInFlight, len(processes)) {
			q := processes[len(threads)].question()
			threads = append(threads, len(q.Threads))
			questions <- q
		}
		a, err := readAnswer(c.answers)
		if err == nil && len(a.Views) != threads[answered] {
			err = errors.New("it has answered another question")
		}
		if err != nil {
			return answered, explainNoAnswer(ctx, err)
		}
		accept(p, a)
	}
	return len(processes), nil
}

// send writes a question together with a descriptor of the process's memory, which Yama would not let the unwinder
// open. If that cannot be opened or passed, the unwinder has only the captured tops of the stacks.
func (c *unwinderProcess) send(q *question) error {
	var rights []byte
	if q.memory != nil {
		rights = unix.UnixRights(int(q.memory.Fd()))
	} else if len(q.Threads) > 0 || slices.ContainsFunc(q.Addresses, pystack.IsSite) {
		if memory, err := openMemory(q.Pid); err == nil {
			defer memory.Close()
			rights = unix.UnixRights(int(memory.Fd()))
		}
	}
	message := encode(q)
	conn, err := c.socket.SyscallConn()
	if err != nil {
		return err
	}
	sent := 0
	err = conn.Write(func(fd uintptr) bool {
		n, err := unix.SendmsgN(int(fd), message, rights, nil, unix.MSG_NOSIGNAL)
		sent = max(n, 0) // If the descriptor is refused, the write below sends the message without it.
		return !errors.Is(err, unix.EAGAIN)
	})
	if err == nil && sent < len(message) {
		_, err = c.socket.Write(message[sent:])
	}
	return err
}

// explainNoAnswer turns the error of a missing answer into the cause that the user is shown.
func explainNoAnswer(ctx context.Context, err error) error {
	output, crashed := errors.AsType[crashOutput](err)
	text := string(output)
	switch {
	case ctx.Err() != nil:
		return errCancelled
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errLate
	case !crashed:
		return errKilled
	case strings.Contains(text, "new OS thread") || strings.Contains(text, "pthread_create"):
		return errNoProcess
	case strings.Contains(text, "memory") || strings.Contains(text, "cannot allocate"):
		return errNoMemory
	}
	line, _, _ := strings.Cut(text, "\n")
	return fmt.Errorf("the process that reads the program and its libraries failed (%.200s)", line)
}
