package agent

import (
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// A rank is one process that the agent has started.
type rank struct {
	proc       jobinfo.Proc
	app        int
	amongHosts bool // its world has several
	program    *program
	pid        int
	started    chan struct{} // closed once all its readers are known
	pmi        *reader
	pmix       *reader // the latest connection, if any
}

// observe reports a rank that has ended, or that the terminal has stopped.
func (a *agent) observe(r *rank, status syscall.WaitStatus) {
	if status.Stopped() {
		if sig := status.StopSignal(); sig == syscall.SIGTTIN || sig == syscall.SIGTTOU {
			a.notice("%v on %s has stopped, because it uses the terminal itself, as a password prompt does\nRanks can use only stdin, stdout and stderr.", r.proc, a.hostname)
		}
		return
	}
	defer a.running.Done()
	<-r.started
	a.mu.Lock()
	delete(a.ranks, r.proc)
	a.claims.release(r.proc)
	connections := []*reader{r.pmi, r.pmix}
	a.mu.Unlock()
	for _, c := range connections { // its last request may be unread
		if c != nil {
			c.finish()
			c.wait()
		}
	}
	a.send(a.obituary(r, status))
}

func (a *agent) obituary(r *rank, status syscall.WaitStatus) *msg.Exited {
	a.mu.Lock()
	a.store.Ended(r.proc)
	m := &msg.Exited{Proc: r.proc, Status: status, Stage: a.store.Stage(r.proc), InitCount: a.store.InitCount(r.proc), Library: a.libraries[r.proc.World]}
	a.mu.Unlock()
	if m.InitCount == 0 && m.Library.Path == "" && status == 0 {
		// The news of a rank's end must not wait for its program's file system.
		m.Library.Path, _ = hung.Within(time.Second, r.program.path, func() (string, error) {
			return r.program.linkage().library, nil
		})
	}
	m.ShmIsLow = status != 0 && isShmLow(status)
	a.closeRecord(m)
	return m
}
