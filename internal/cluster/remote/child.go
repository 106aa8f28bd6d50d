package remote

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds a Starter's view of one child process: whether it has ended, and what it has printed.

// A child is a process that stands for a host: its agent, a remote shell or a scheduler's starter program.
type child struct {
	pid        int
	unkillable bool               // killing it would make the scheduler kill the whole batch job
	ended      chan struct{}      // closed once it has
	status     syscall.WaitStatus // valid once it has ended
	output     *tail              // nil if it shares our stderr

	memoryKills atomic.Pointer[int] // the host's count when an agent was started
}

func newChild() *child { return &child{ended: make(chan struct{})} }

// onStatus is what the reaper calls when the child stops or ends.
func (c *child) onStatus(status syscall.WaitStatus) {
	if !status.Stopped() {
		c.status = status
		close(c.ended)
	}
}

func (c *child) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// endsWithin reports whether the child has ended, or does so in time.
func (c *child) endsWithin(timeout time.Duration) bool {
	select {
	case <-c.ended:
		return true
	case <-time.After(timeout):
		return c.hasEnded()
	}
}

// kill ends the child and its process group, if it still runs and may be killed.
func (c *child) kill() {
	if !c.unkillable && !c.hasEnded() {
		_ = syscall.Kill(-c.pid, syscall.SIGKILL) // This fails only if the child has just ended.
	}
}

// captureOutput returns a pipe for the child's messages, and keeps the last lines that come through it. If filter is
// not nil, it sees each line first and decides whether to keep it.
func (c *child) captureOutput(filter func(line string) (keep bool)) (proc.Channel, error) {
	pipe, err := proc.PipeFrom()
	if err != nil {
		return pipe, err
	}
	c.output = &tail{closed: make(chan struct{})}
	go func() {
		defer close(c.output.closed)
		defer pipe.Ours.Close()
		in := bufio.NewReader(pipe.Ours)
		for {
			line, err := in.ReadSlice('\n')
			if filter == nil || filter(string(line)) {
				c.output.add(line)
			}
			if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				return
			}
		}
	}()
	return pipe, nil
}

// lastOutput returns the end of the child's messages, as quoted lines to append to one of ours. It gives a child that
// is ending a moment to finish them.
func (c *child) lastOutput() string {
	if c.output == nil {
		return ""
	}
	select {
	case <-c.output.closed:
	case <-time.After(300 * time.Millisecond):
	}
	return c.output.quoted()
}

// explainLoss says why the link of the child's host has ended.
func (c *child) explainLoss(err error) string { return explainLinkError(err) + c.lastOutput() }

func explainLinkError(err error) string {
	if isClosed(err) {
		return "the connection to its agent has closed"
	}
	return err.Error()
}

func isClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, os.ErrClosed)
}

// A tail keeps the last few lines that are not blank. It is safe for concurrent use.
type tail struct {
	closed chan struct{} // closed at the end of the child's messages

	mu    sync.Mutex
	lines []string
}

const (
	maxTailLines = 6
	maxTailWidth = 500 // bytes
)

func (t *tail) add(line []byte) {
	text := strings.TrimSpace(string(line[:min(len(line), maxTailWidth)]))
	text = strings.TrimPrefix(text, "rankrun: ") // The message that quotes it has this prefix already.
	if text == "" {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines, text)
	t.lines = t.lines[max(0, len(t.lines)-maxTailLines):]
}

func (t *tail) quoted() (text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, line := range t.lines {
		text += "\n| " + line
	}
	return text
}
