package agent

import (
	"os"
	"sync"
	"syscall"

	"github.com/rankrun/rankrun/internal/launch/agent/agentstate"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file runs the signal canary, whose purpose agentstate/signals.go explains.

// A canary is a shell that waits for the end of its stdin.
type canary struct {
	post   poster
	reaper *proc.Reaper

	mu      sync.Mutex
	stdin   *os.File      // of the latest shell; nil if there has been none
	started chan struct{} // closed once the latest shell runs, or has failed to
}

// start begins a new shell, and does not wait for it. A failure is not reported, since the job can do without.
func (c *canary) start() {
	c.stop()
	pipe, err := proc.PipeTo()
	if err != nil {
		return
	}
	started := make(chan struct{})
	c.mu.Lock()
	c.stdin = pipe.Ours
	c.started = started
	c.mu.Unlock()
	go func() {
		defer close(started)
		defer pipe.CloseTheirs()
		// Like a rank, it leads a process group of its own.
		attr := &syscall.ProcAttr{
			Env:   os.Environ(),
			Files: []uintptr{pipe.Theirs},
			Sys:   &syscall.SysProcAttr{Setpgid: true},
		}
		_, _ = c.reaper.Start("/bin/sh", []string{"sh", "-c", "read line", "rankrun-canary"}, attr, c.changed)
	}()
}

func (c *canary) changed(status syscall.WaitStatus) {
	if status.Signaled() {
		c.post(agentstate.CanaryKilled{Signal: status.Signal()})
	}
}

// awaitStart returns once the latest shell runs, if there is one.
func (c *canary) awaitStart() {
	c.mu.Lock()
	started := c.started
	c.mu.Unlock()
	if started != nil {
		<-started
	}
}

// stop makes the shell exit.
func (c *canary) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stdin != nil {
		_ = c.stdin.Close()
	}
}
