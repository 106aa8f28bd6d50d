package contact

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds the client's side: it puts one question to a job.

const (
	connectTimeout = 3 * time.Second
	answerTimeout  = 90 * time.Second
)

// LookTimeout is how long a job may look at its ranks for an answer. The rest of the client's timeout is for the
// diagnosis, and for sending it.
const LookTimeout = answerTimeout - 20*time.Second

// The errors that say something about the job itself, and not about the way to it.
var (
	ErrEnded  = errors.New("it has ended")
	ErrSilent = errors.New("it does not answer: it is suspended or stopped, or its host is overloaded")
)

// Ask returns a job's answer. For a job on another host it first tries the job's listener, and then a relay that it
// starts there through shell or the scheduler.
func (c Candidate) Ask(question Question, shell remote.Shell) (string, error) {
	if c.IsHere() {
		return c.askHere(question)
	}
	conn, errConnect := c.connect()
	if errConnect == nil {
		return exchange(conn, question)
	}
	if alloc.HasEnded(c.Scheduler, c.Batch) {
		return "", ErrEnded
	}
	answer, err := c.askThroughRelay(question, shell)
	if err != nil && !errors.Is(err, ErrEnded) && !errors.Is(err, ErrSilent) {
		return "", fmt.Errorf("its host %s cannot be reached; log in there and ask again, "+
			"unless the job is suspended\nby a call: %w\n%w", c.Host, errConnect, err)
	}
	return answer, err
}

func (c Candidate) connect() (net.Conn, error) {
	if len(c.Addresses) == 0 {
		return nil, errors.New("it takes no calls")
	}
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	conn, _, err := dial.Connect(ctx, c.Key, c.Addresses, token)
	return conn, err
}

func (c Candidate) askHere(question Question) (string, error) {
	const stopped = 'T'
	if proc.TaskOf(c.Pid, c.Pid).State == stopped {
		return "", ErrSilent
	}
	conn, err := net.DialTimeout("unix", c.socket, connectTimeout)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return "", ErrEnded
	case err != nil:
		return "", ErrSilent
	case !isTrusted(conn) && os.Getuid() != 0: // any user can take the name of an abstract socket
		conn.Close()
		return "", ErrEnded
	}
	return exchange(conn, question)
}

// exchange sends a question, reads the answer, and closes the connection. Only a whole line counts as an answer, so
// errors before the read need no check.
func exchange(conn net.Conn, question Question) (string, error) {
	defer conn.Close()
	_, span := question.split()
	timeout := span + answerTimeout
	if question == Who {
		timeout = 2 * connectTimeout
	}
	_ = conn.SetDeadline(time.Now().Add(timeout))
	_, _ = fmt.Fprintln(conn, question)
	answer, err := io.ReadAll(conn)
	switch {
	case bytes.HasSuffix(answer, []byte("\n")):
		return string(answer), nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "", ErrSilent
	}
	return "", ErrEnded
}
