package remote

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file starts the agent of this host as a child process, and cleans up after one that dies.

// StartAgent implements tree.Starter.
func (s *Starter) StartAgent(host int) (err error) {
	agent := newChild()
	var link *tree.Link
	switch {
	case s.early.isFor(host):
		link = s.takeEarlyAgent(agent)
	case s.isLauncher:
		link, err = forkAgent(s.job, host, proc.Inherited(LinkFD), s.startAs(agent))
	default:
		link, err = s.forkAgentOfGuard(agent, host)
	}
	if err != nil {
		return err
	}
	s.work.Go(func() {
		agent.memoryKills.Store(new(proc.MemoryKills()))
		s.cleanUpAfter(agent)
	})
	s.attach(host, agent, tree.Peer{
		Conn:        link,
		IsReachable: func() bool { return true },
		Explain:     agent.explainLossOfAgent,
	})
	return nil
}

// forkAgentOfGuard gives the agent none of the user's descriptors, and keeps its messages to explain a failure.
func (s *Starter) forkAgentOfGuard(agent *child, host int) (*tree.Link, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	stderr, err := agent.captureOutput(nil)
	if err != nil {
		return nil, err
	}
	defer stderr.CloseTheirs()
	files := slices.Repeat([]uintptr{proc.Closed}, LinkFD)
	files[syscall.Stdin] = null.Fd()
	files[syscall.Stderr] = stderr.Theirs
	return forkAgent(s.job, host, files, s.startAs(agent))
}

// A startFunc runs this program with some arguments.
type startFunc func(argv []string, attr *syscall.ProcAttr) error

func (s *Starter) startAs(c *child) startFunc {
	return func(argv []string, attr *syscall.ProcAttr) error { return s.startChild(c, proc.Self, argv, attr) }
}

// forkAgent starts an agent whose descriptors below LinkFD are files, and returns the link to it.
func forkAgent(job string, host int, files []uintptr, start startFunc) (*tree.Link, error) {
	toAgent, err := proc.PipeTo()
	if err != nil {
		return nil, err
	}
	defer toAgent.CloseTheirs()
	fromAgent, err := proc.PipeFrom()
	if err != nil {
		return nil, err
	}
	defer fromAgent.CloseTheirs()
	files[syscall.Stdout] = files[syscall.Stderr] // Nothing that an agent prints may mix with the ranks' output.

	// The agent gets a process group of its own. It stays in our session, by which some schedulers find a job's
	// processes.
	err = start(append([]string{"rankrun"}, roleArgs(AgentRole, job, host)...), &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: append(files, toAgent.Theirs, fromAgent.Theirs),
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	return tree.NewLink(fromAgent.Ours, toAgent.Ours), err
}

// explainLossOfAgent is explainLoss for an agent, whose exit status says more than a closed pipe does.
func (c *child) explainLossOfAgent(err error) string {
	if isClosed(err) && c.endsWithin(time.Second) {
		return "its agent " + exit.Describe(c.status) + c.memoryHint() + c.lastOutput()
	}
	return c.explainLoss(err)
}

// memoryHint only states a fact, because the count is of the whole host. When memory runs out, the kernel may kill the
// agent right after a rank.
func (c *child) memoryHint() string {
	before := c.memoryKills.Load()
	if c.status.Signal() != syscall.SIGKILL || before == nil || proc.MemoryKills() <= *before {
		return ""
	}
	return "\nSince the job began, the kernel there has killed " + words.Plural(proc.MemoryKills()-*before,
		"a process", "several processes") + " for lack of memory."
}

// cleanUpAfter waits for an agent to end. One that exits with status 0 has cleaned up by itself. Any other leaves its
// ranks to this process, which adopts orphans, and leaves its files behind.
func (s *Starter) cleanUpAfter(agent *child) {
	select {
	case <-agent.ended:
	case <-s.released.Done(): // It has been killed, but may be stuck in the kernel, so do not wait for it.
	}
	if agent.endsWithin(time.Second) && agent.status == 0 {
		return
	}
	proc.KillAll(s.orphans)
	s.removeFiles()
}

// orphans returns the descendants that belong neither to a child that still runs nor to a bystander.
func (s *Starter) orphans() proc.Table {
	s.mu.Lock() // It is held to the end, so that a child which starts meanwhile is not taken for an orphan.
	defer s.mu.Unlock()
	spared := slices.Clone(s.bystanders)
	for _, c := range s.children {
		if !c.hasEnded() {
			spared = append(spared, c.pid)
		}
	}
	return proc.Descendants(spared...)
}
