package remote

import (
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file starts the launcher's agent before anything else, so that it loads while the launcher prepares the job.

// An EarlyAgent has been started on the guess that this host is the job's first. It does nothing until it is sent
// Welcome, and exits if the launcher does. One goroutine at a time may use it.
type EarlyAgent struct {
	Job string

	bystanders []int // as in a Starter
	pid        int   // 0 if it could not be started, or has been taken or discarded
	link       *tree.Link
}

// StartEarlyAgent needs no Reaper, so the process may still run children of its own, such as a compiler. A failure is
// not reported, since the Starter then tries again.
func StartEarlyAgent(job string) *EarlyAgent {
	a := &EarlyAgent{Job: job, bystanders: descendants()}
	a.link, _ = forkAgent(job, 0, proc.Inherited(LinkFD), func(argv []string, attr *syscall.ProcAttr) (err error) {
		a.pid, err = syscall.ForkExec(proc.Self, argv, attr)
		return err
	})
	return a
}

func (a *EarlyAgent) isFor(host int) bool { return a != nil && a.pid != 0 && host == 0 }

// Discard ends the agent, unless a Starter has taken it. a may be nil.
func (a *EarlyAgent) Discard() {
	if !a.isFor(0) {
		return
	}
	pid := a.pid
	a.pid = 0
	_ = syscall.Kill(pid, syscall.SIGKILL) // Nobody has reaped it yet.
	a.link.Close()
	hung.Finishes(time.Second, func() { _, _ = syscall.Wait4(pid, nil, 0, nil) })
}

// takeEarlyAgent makes that agent the child c.
func (s *Starter) takeEarlyAgent(c *child) *tree.Link {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.pid, s.early.pid = s.early.pid, 0
	s.adopt(c.pid, c.onStatus)
	s.children = append(s.children, c)
	return s.early.link
}

func descendants() (pids []int) {
	for _, p := range proc.Descendants() {
		pids = append(pids, p.Pid)
	}
	return pids
}
