package contact

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/system/proc"
)

const (
	callPatience   = 3 * time.Second
	answerPatience = 90 * time.Second
)

// LookTimeout is how long a job may look at its ranks for an answer. The rest
// of the asker's patience is for the diagnosis, and for sending it.
const LookTimeout = answerPatience - 20*time.Second

// The errors that say something about the job itself.
var (
	ErrEnded  = errors.New("it has ended")
	ErrSilent = errors.New("it does not answer: it is suspended or stopped, or its host is overloaded")
)

// Ask returns a job's answer. One on another host is called with its key, and else reached through shell or its scheduler.
func (l Candidate) Ask(question Question, shell remote.Shell) (string, error) {
	if l.IsHere() {
		return l.askHere(question)
	}
	errCall := errors.New("it takes no calls")
	if len(l.Addresses) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), callPatience)
		defer cancel()
		conn, _, err := dial.Connect(ctx, l.Key, l.Addresses, ticket)
		if err == nil {
			return converse(conn, question)
		}
		errCall = err
	}
	if alloc.HasEnded(l.Scheduler, l.Batch) {
		return "", ErrEnded
	}
	answer, err := l.askThrough(question, shell)
	if err != nil && !errors.Is(err, ErrEnded) && !errors.Is(err, ErrSilent) {
		return "", fmt.Errorf("its host %s cannot be reached; log in there and ask again, unless the job is suspended\nby a call: %w\n%w", l.Host, errCall, err)
	}
	return answer, err
}

func (l Candidate) askHere(question Question) (string, error) {
	if proc.TaskOf(l.Pid, l.Pid).State == 'T' {
		return "", ErrSilent
	}
	conn, err := net.DialTimeout("unix", l.socket, callPatience)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return "", ErrEnded
	} else if err != nil {
		return "", ErrSilent
	}
	if !isTrusted(conn) && os.Getuid() != 0 { // anyone can take such a name
		return "", cmp.Or(conn.Close(), ErrEnded)
	}
	return converse(conn, question)
}

func converse(conn net.Conn, question Question) (string, error) {
	defer conn.Close()
	patience := answerPatience
	if question == Who {
		patience = 2 * callPatience
	}
	_ = conn.SetDeadline(time.Now().Add(patience)) // the read meets the same error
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

// RelayRole is the first argument of a rankrun that asks a job on its host for another. A job's id and a Question follow.
const RelayRole = "--internal-ask"

// What a relay's output starts with, after anything that the user's shell prints.
const saysAnswer, saysEnded, saysSilent = "\nrankrun answer\n", "\nrankrun ended\n", "\nrankrun silent\n"

// Relay returns what to print in the RelayRole.
func Relay(job string, question Question) string {
	leads, _ := Candidates() // a job on this host is found without its card
	for _, l := range leads {
		if l.Job != job || !l.IsHere() {
			continue
		}
		if answer, err := l.askHere(question); err == nil {
			return saysAnswer + answer
		} else if errors.Is(err, ErrSilent) {
			return saysSilent
		}
	}
	return saysEnded
}

func (l Candidate) askThrough(question Question, shell remote.Shell) (string, error) {
	self, _ := os.Executable() // then the job's own is the only one
	argv, err := remote.ShellCommand(shell, l.Scheduler, l.Batch, l.Host)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), shell.Timeout+answerPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = strings.NewReader(remote.RunEither(l.Self, self, RelayRole, l.Job, string(question))), &stderr, time.Second
	output, err := cmd.Output()
	_, answer, answered := strings.Cut(string(output), saysAnswer)
	switch {
	case answered:
		return strings.SplitAfter(answer, "\n")[0], nil
	case bytes.Contains(output, []byte(saysEnded)):
		return "", ErrEnded
	case bytes.Contains(output, []byte(saysSilent)):
		return "", ErrSilent
	}
	return "", fmt.Errorf("through %s: %.300s", argv[0], cmp.Or(strings.TrimSpace(stderr.String()), fmt.Sprint(err)))
}
