package remote

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// StartAgent implements tree.Starter. The job's agent shares its stdin and stderr.
func (s *Starter) StartAgent(host int) error {
	down, err := proc.PipeTo()
	if err != nil {
		return err
	}
	defer down.CloseTheirs()
	up, err := proc.PipeFrom()
	if err != nil {
		return err
	}
	defer up.CloseTheirs()
	c, files := newCarrier(), proc.Inherited(LinkFD)
	if !s.isJob {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return err
		}
		defer null.Close()
		stderr, err := c.overhear(nil)
		if err != nil {
			return err
		}
		defer stderr.CloseTheirs()
		files = slices.Repeat([]uintptr{proc.Closed}, LinkFD)
		files[0], files[2] = null.Fd(), stderr.Theirs
	}
	files[1] = files[2]
	// It stays in the caller's session, by which some schedulers find a job's processes.
	if err := s.run(c, proc.Self, argv(AgentRole, s.job, host), &syscall.ProcAttr{
		Env: os.Environ(), Files: append(files, down.Theirs, up.Theirs), Sys: &syscall.SysProcAttr{Setpgid: true},
	}); err != nil {
		return err
	}
	s.work.Go(func() { s.sweepAfter(c) })
	s.attach(host, c, tree.Peer{Conn: tree.NewLink(up.Ours, down.Ours), IsReachable: func() bool { return true }, Explain: c.explainAgent})
	return nil
}

func (c *carrier) explainAgent(err error) string {
	if isClosed(err) && c.endsWithin(time.Second) {
		return "its agent " + proc.Describe(c.status) + c.lastWords()
	}
	return c.explain(err)
}

// sweepAfter removes what a dead agent leaves to its parent: processes and files.
func (s *Starter) sweepAfter(agent *carrier) {
	select {
	case <-agent.ended:
	case <-s.closed.Done(): // it has been killed, but may be stuck in the kernel
	}
	if agent.endsWithin(time.Second) && agent.status == 0 {
		return
	}
	proc.KillAll(func() proc.Table {
		s.mu.Lock()
		defer s.mu.Unlock()
		spare := slices.Clone(s.bystanders)
		for _, c := range s.carriers {
			if !c.endsWithin(0) {
				spare = append(spare, c.pid)
			}
		}
		return proc.Descendants(spare...)
	})
	_, _ = scratch.ThisHost("").Sweep() // the next job tries again
}
