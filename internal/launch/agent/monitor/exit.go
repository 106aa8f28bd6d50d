package monitor

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/failure"
	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file gathers the evidence about a rank that fails.

func (m *Monitor) newInspector(tails *failure.Tails) *failure.Inspector {
	return &failure.Inspector{
		Tails:      tails,
		Began:      time.Now(),
		NewSampler: func() *stack.Sampler { return m.watch.NewSampler(context.Background()) },
		Report:     func(rank jobinfo.Proc, f evidence.Failure) { m.send(&msg.Failed{Proc: rank, Failure: f}) },
		ScriptEnd:  m.watch.ScriptEnd,
		Recover:    m.Recover,
	}
}

// takeNotice tells the launcher at once if the notice is from the rank's MPI program. Any other process that has
// inherited the rank's variables may fail without consequence.
func (m *Monitor) takeNotice(rank jobinfo.Proc, n *record.Notice) {
	if m.watch.IsBystander(rank, n.Pid) {
		n.Release()
		return
	}
	switch {
	case n.Kind == record.NewFinding:
		m.takeCheckNotice(rank, n)
		return
	case n.Kind == record.Question: // The answer may take long, and other notices must not wait for it.
		go m.takeCheckNotice(rank, n)
		return
	case m.watch.IsProgram(rank, n.Pid):
		isPlainExit := n.Kind == record.EarlyExit && n.Status == 0
		m.send(&msg.Failing{Proc: rank, Aborts: n.Kind == record.AbortCall, ExitsWithZero: isPlainExit})
	}
	m.inspector.Take(rank, n)
}

// An Exit is what is found out about a rank that has ended. One that has succeeded has no Failure.
type Exit struct {
	Failure   *evidence.Failure
	LastCalls []evidence.Call // if it has crashed
	Comms     []evidence.Comm // the communicators that those calls name

	// HasFinalized is set if only the rank's page says so. MPICH 5 does not tell wire-up of an MPI_Finalize that is
	// called from an exit handler.
	HasFinalized bool
}

// Exited notes a rank's end.
func (m *Monitor) Exited(rank jobinfo.Proc, status syscall.WaitStatus, stage jobinfo.Stage) (exit Exit) {
	defer m.Recover()
	defer m.watch.Ended(rank, status != 0)
	defer m.inspector.Tails.Forget(rank)
	defer m.memory().Forget(rank)
	defer m.containers.forget(rank)
	m.takePages()
	if rank.World == jobinfo.FirstWorld {
		m.sampler.Ended(rank.Rank)
		m.idleGPUs.Ended()
		m.sendDigests(rank)
	}
	if m.recorder.Load().isStrict {
		m.sendFindings(rank)
	}
	m.checkSynced(rank, stage)
	exit.HasFinalized = stage == jobinfo.InMPI && m.watch.HasFinalized(rank)
	if status == 0 && (stage != jobinfo.InMPI || exit.HasFinalized) {
		return exit
	}
	f := m.inspector.OfExit(rank, status)
	exit.Failure = &f
	m.explainIsolation(rank, &f)
	if diedOf(status, syscall.SIGKILL) {
		f.Memory = m.memory().ExplainKill(rank, m.reaper.TakePeak(m.watch.PidOf(rank)), time.Now())
	}
	if failure.IsCrash(syscall.Signal(f.Signal)) {
		exit.LastCalls, exit.Comms = m.watch.LastCalls(rank)
	}
	return exit
}

// diedOf reports whether one of the signals has killed a rank, or the program behind its shell wrapper.
func diedOf(status syscall.WaitStatus, signals ...syscall.Signal) bool {
	return slices.ContainsFunc(signals, func(sig syscall.Signal) bool {
		return status.Signal() == sig || status.ExitStatus() == 128+int(sig)
	})
}

// IsShmLow reports whether a rank's failure may come from a lack of shared memory. Libraries free some of it as they
// die, so after SIGBUS, which a full /dev/shm causes, it is enough that little is free.
func IsShmLow(status syscall.WaitStatus) bool {
	const little = 128 << 20
	if status == 0 {
		return false
	}
	shm := probe.RoomIn("/dev/shm")
	return shm.IsFull() || shm.Size > 0 && shm.Free < little && diedOf(status, syscall.SIGBUS)
}
