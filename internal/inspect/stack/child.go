package stack

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// These say why an unwinder gave no answer. Each follows "because", or a colon.
var (
	errCancelled = errors.New("the job ended before its program and libraries had been read")
	errLate      = errors.New("the program and its libraries could not be read in time")
	errNoMemory  = errors.New("the process that reads the program and its libraries ran out of memory")
	errNoProcess = errors.New("rankrun could not start one more process; see ulimit -u, or the cgroup's pids.max")
)

// A child is an unwinder, as its Sampler sees it.
type child struct {
	reaper  *proc.Reaper // may be nil
	pid     int
	socket  *os.File
	answers *bufio.Reader
	ended   chan syscall.WaitStatus
}

func startChild(reaper *proc.Reaper, how settings) (*child, error) {
	const leastRoom = 16 // it takes about five threads, and must not take the last that the ranks could have
	if proc.TaskRoom() < leastRoom {
		return nil, errNoProcess
	}
	pair, err := proc.SocketPair()
	if err != nil {
		return nil, explainStart(err)
	}
	defer pair.CloseTheirs()
	c := &child{reaper: reaper, socket: pair.Ours, answers: bufio.NewReader(pair.Ours), ended: make(chan syscall.WaitStatus, 1)}
	// Go's runtime cannot collect garbage while a start waits for its exec, and so soon stands still altogether. This
	// program's file may be on a file system that hangs, so it is a shell that is started, and that waits for it.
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
	_, _ = c.socket.Write(encode(how)) // if it has died already, its first answer shows that
	return c, nil
}

// pathForChildren returns a path by which a child can run this program. There is none if the program is unreadable or
// has capabilities, for then its directory in /proc is closed to others.
func pathForChildren() (path string, ok bool) {
	const open = 1
	number, errLink := os.Readlink("/proc/self") // in a container, /proc may count processes in another way
	dumpable, err := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	return "/proc/" + number + "/exe", errLink == nil && err == nil && dumpable == open
}

func (c *child) start(socket uintptr, path string, argv ...string) (err error) {
	start := proc.StartAlone
	if c.reaper != nil {
		start = c.reaper.Start
	}
	c.pid, err = start(path, argv, &syscall.ProcAttr{
		Dir: "/", Env: []string{"GOMAXPROCS=1", "GOTRACEBACK=none"}, Files: []uintptr{socket, socket, socket},
		Sys: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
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

// kill waits only a moment, since a file system may keep even a killed process.
func (c *child) kill() {
	const moment = 200 * time.Millisecond
	if len(c.ended) == 0 {
		_ = syscall.Kill(c.pid, syscall.SIGKILL) // it may just have ended
	}
	c.socket.Close()
	select {
	case <-c.ended:
	case <-time.After(moment):
		if c.reaper != nil {
			c.reaper.Spare()
		}
	}
}

// ask has take called with the answer about each process, and returns how many were answered. After an error the child
// is of no more use.
func (c *child) ask(ctx context.Context, processes []*Process, deadline time.Time, take func(*Process, *answer)) (int, error) {
	_ = c.socket.SetDeadline(deadline) // a socket takes one
	// Questions go out ahead of the answers, since on a crowded host each turn to run is long in coming. Descriptors
	// that are on their way count against ulimit -n, so only a few do.
	const ahead = 8
	questions := make(chan *question, ahead)
	defer close(questions)
	go func() {
		for q := range questions {
			_ = c.send(q) // then the answer fails to come
		}
	}()
	defer context.AfterFunc(ctx, func() { c.socket.Close() })()
	var threads []int // how many each question has
	for answered, p := range processes {
		for len(threads) < min(answered+ahead, len(processes)) {
			q := processes[len(threads)].question()
			threads = append(threads, len(q.Threads))
			questions <- q
		}
		a, err := readAnswer(c.answers)
		if err == nil && len(a.Views) != threads[answered] {
			err = errors.New("it has answered another question")
		}
		if err != nil {
			return answered, explainSilence(ctx, err)
		}
		take(p, a)
	}
	return len(processes), nil
}

// send passes the process's memory along, which Yama would not let the unwinder open.
func (c *child) send(q *question) error {
	var rights []byte
	if len(q.Threads) > 0 {
		if memory, err := openMemory(q.Pid); err == nil { // or else the tops of the stacks must do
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
		sent = max(n, 0) // a descriptor that is refused is left out
		return !errors.Is(err, unix.EAGAIN)
	})
	if err == nil && sent < len(message) {
		_, err = c.socket.Write(message[sent:])
	}
	return err
}

func explainSilence(ctx context.Context, err error) error {
	words, spoke := errors.AsType[lastWords](err)
	text := string(words)
	switch {
	case ctx.Err() != nil:
		return errCancelled
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errLate
	case !spoke:
		return errors.New("the process that reads the program and its libraries was killed, perhaps for lack of memory")
	case strings.Contains(text, "new OS thread") || strings.Contains(text, "pthread_create"):
		return errNoProcess
	case strings.Contains(text, "memory") || strings.Contains(text, "cannot allocate"):
		return errNoMemory
	}
	line, _, _ := strings.Cut(text, "\n")
	return fmt.Errorf("the process that reads the program and its libraries failed (%.200s)", line)
}
