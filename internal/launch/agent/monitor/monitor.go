// Package monitor is an agent's part in gathering the evidence about its ranks.
//
// The first launch installs the recorder, and each rank is told how to load it. Ranks hand their pages to a listener,
// from which they pass to a survey.Watch. The agent then samples that Watch regularly, surveys it when the launcher
// asks, and gathers the evidence about a rank that fails. A usage.Sampler finds out where the ranks' time goes.
//
// The package writes the recorder's file, reads /proc and the ranks' files, and traces ranks. Most methods can block.
// A fault here must never end a job, so they recover from a panic, tell the user, and return nothing.
package monitor

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/failure"
	"github.com/rankrun/rankrun/internal/inspect/memory"
	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/inspect/usage"
	"github.com/rankrun/rankrun/internal/launch/agent/gpus"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds the Monitor, and what it is told about the job's own ranks.

// A Monitor watches one host's ranks. It is safe for concurrent use.
type Monitor struct {
	hostname string
	reaper   *proc.Reaper
	send     func(msg.Message)
	watch    *survey.Watch

	sampler   *usage.Sampler
	inspector *failure.Inspector
	memory    func() *memory.Watch // made at its first call, which must come before any rank starts

	installOnce sync.Once
	recorder    atomic.Pointer[recorder] // a survey may read it while the first launch sets it
	takingPages sync.Mutex               // held while pages pass from the listener to the Watch

	containers containers
	excuses    excuseLocator
	digests    sentDigests
	idleGPUs   gpus.IdleWatch

	surveyContext   context.Context // done once surveys must do without stacks
	cancelSurveys   context.CancelFunc
	allowance       survey.Allowance
	foreign         sync.Map // by the key of another launcher's job: its *survey.Watch
	foreignSamplers sync.Map // likewise: its *usage.Sampler
	watches         sync.Map // by the Token of a msg.Profile that is under way: its context.CancelFunc
}

// New returns a Monitor of no ranks. send delivers a message to the launcher.
func New(hostname string, reaper *proc.Reaper, tails *failure.Tails, send func(msg.Message)) *Monitor {
	m := &Monitor{hostname: hostname, reaper: reaper, send: send, watch: survey.NewWatch(reaper)}
	m.sampler = m.newSampler()
	m.inspector = m.newInspector(tails)
	m.watch.FindException = m.inspector.Exception
	m.memory = sync.OnceValue(func() *memory.Watch { return memory.NewWatch(proc.KernelFiles{}) })
	m.recorder.Store(&recorder{})
	m.surveyContext, m.cancelSurveys = context.WithCancel(context.Background())
	return m
}

// Recover turns a panic into a notice, so that a fault in watching a job does not end it. It must be deferred.
func (m *Monitor) Recover() {
	if failure := recover(); failure != nil {
		const format = "the job goes on, but rankrun cannot watch its ranks on %s, through a fault of its own: %.200v"
		m.send(&msg.Notice{Text: fmt.Sprintf(format, m.hostname, failure)})
	}
}

// Started adds a rank of a world of the given size.
func (m *Monitor) Started(rank jobinfo.Proc, pid, worldSize int) {
	m.watch.Started(rank, pid, worldSize)
	m.memory().Follow(rank, pid, time.Now())
	if rank.World == jobinfo.FirstWorld {
		m.sampler.Started(rank.Rank, pid)
		m.idleGPUs.Started(pid)
	}
}

// Sample reads the progress of all ranks. stages is how far wire-up has seen them come. ok is false after a fault.
func (m *Monitor) Sample(stages map[jobinfo.Proc]jobinfo.Stage) (activity msg.Activity, ok bool) {
	defer m.Recover()
	m.noteStages(stages)
	if low := m.memory().Sample(time.Now()); low != nil {
		m.send(&msg.MemoryLow{Memory: low.OutOfMemory, Used: low.Used, Left: low.Left})
	}
	if m.idleGPUs.ShouldWarn(time.Now()) {
		m.send(&msg.Notice{Text: gpus.IdleWarning})
	}
	return m.watch.Tick(time.Now()), true
}

// noteStages tells the Watch what wire-up has seen. It takes the waiting pages first: a rank hands in its page
// before it connects, so one that is in MPI and has no page after that is not being recorded.
func (m *Monitor) noteStages(stages map[jobinfo.Proc]jobinfo.Stage) {
	m.takePages()
	for rank, stage := range stages {
		m.watch.Reached(rank, stage)
		m.checkSynced(rank, stage)
	}
}

// checkSynced reports an unrecorded rank in a job whose recorders make calls of their own, since it would leave those
// out.
func (m *Monitor) checkSynced(rank jobinfo.Proc, stage jobinfo.Stage) {
	if !m.recorder.Load().isNeeded || stage == jobinfo.BeforeInit {
		return
	}
	if reason := m.watch.WhyUnrecorded(rank); reason != "" {
		m.send(&msg.Unrecorded{Proc: rank, Reason: reason})
	}
}
