package remote

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// A carrier is a child that stands for a host: its agent, a remote shell or a scheduler's starter.
type carrier struct {
	pid    int
	spared bool // killing it would kill the whole batch job
	ended  chan struct{}
	status syscall.WaitStatus
	said   *tail // nil if it shares our stderr
}

func newCarrier() *carrier { return &carrier{ended: make(chan struct{})} }

func (c *carrier) watch(status syscall.WaitStatus) {
	if !status.Stopped() {
		c.status = status
		close(c.ended)
	}
}

// endsWithin reports whether the child has ended, or does in time.
func (c *carrier) endsWithin(patience time.Duration) bool {
	select {
	case <-c.ended:
		return true
	default:
	}
	select {
	case <-c.ended:
		return true
	case <-time.After(patience):
		return false
	}
}

// kill ends the child and its process group, if it still runs.
func (c *carrier) kill() {
	if !c.spared && !c.endsWithin(0) {
		_ = syscall.Kill(-c.pid, syscall.SIGKILL) // it may have just ended
	}
}

// overhear returns a pipe for the child's messages. Each line first goes to keep, which may be nil.
func (c *carrier) overhear(keep func(line string) bool) (proc.Channel, error) {
	pipe, err := proc.PipeFrom()
	if err != nil {
		return pipe, err
	}
	c.said = &tail{closed: make(chan struct{})}
	go func() {
		defer close(c.said.closed)
		defer pipe.Ours.Close()
		in := bufio.NewReader(pipe.Ours)
		for {
			line, err := in.ReadSlice('\n')
			if keep == nil || keep(string(line)) {
				c.said.add(line)
			}
			if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				return
			}
		}
	}()
	return pipe, nil
}

// lastWords returns the end of the child's messages, as lines to add to one
// of ours. It gives a child that is ending a moment to do so.
func (c *carrier) lastWords() string {
	if c.said == nil {
		return ""
	}
	select {
	case <-c.said.closed:
	case <-time.After(300 * time.Millisecond):
	}
	c.said.mu.Lock()
	defer c.said.mu.Unlock()
	return strings.Join(c.said.lines, "")
}

// explain says why the link that the child carried has ended.
func (c *carrier) explain(err error) string { return explainLink(err) + c.lastWords() }

func explainLink(err error) string {
	if isClosed(err) {
		return "the connection to its agent has closed"
	}
	return err.Error()
}

func isClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, os.ErrClosed)
}

// A tail keeps the last few lines that are not blank.
type tail struct {
	mu     sync.Mutex
	lines  []string
	closed chan struct{}
}

func (t *tail) add(line []byte) {
	const most, longest = 6, 500
	text := strings.TrimPrefix(strings.TrimSpace(string(line[:min(len(line), longest)])), "rankrun: ")
	t.mu.Lock()
	defer t.mu.Unlock()
	if text != "" {
		t.lines = append(t.lines[max(0, len(t.lines)+1-most):], "\n| "+text)
	}
}
