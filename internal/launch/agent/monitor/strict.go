package monitor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/strict"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file passes on what the checks of a program have found: the findings of --strict, and in every job the digests
// of the ranks' collectives.

// takeCheckNotice serves a rank that has a new finding, or that asks whether a call is excused.
func (m *Monitor) takeCheckNotice(rank jobinfo.Proc, n *record.Notice) {
	defer m.Recover()
	defer n.Release()
	m.watch.NoteCode(rank, n.Pid)
	if n.Kind == record.NewFinding {
		m.sendFindings(rank)
		return
	}
	place := m.excuses.locate(m, jobinfo.Place{Proc: rank, Address: n.Address})
	if strict.Excuses(m.recorder.Load().suppressions, place) {
		n.Affirm()
	}
}

func (m *Monitor) sendFindings(rank jobinfo.Proc) {
	if findings, isFull := m.watch.Findings(rank); findings != nil {
		m.send(&msg.Findings{Proc: rank, Findings: findings, IsFull: isFull})
	}
}

// Locate answers with the user's frames at some places.
func (m *Monitor) Locate(ask *msg.Locate) *msg.Located {
	sampler := m.watch.NewSampler(m.surveyContext)
	defer sampler.Close()
	sampler.Deadline = time.Now().Add(ask.Timeout)
	return &msg.Located{Frames: m.watch.Locate(sampler, ask.Places)}
}

// An excuseLocator keeps one unwinder for the ranks' questions, which come in bursts, so that it reads each file once.
type excuseLocator struct {
	mu      sync.Mutex
	sampler *stack.Sampler
	idle    *time.Timer
}

func (l *excuseLocator) locate(m *Monitor, place jobinfo.Place) evidence.Frame {
	const keptFor = 5 * time.Second
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sampler == nil || l.sampler.HasGivenUp() {
		l.sampler = m.watch.NewSampler(context.Background())
	}
	if l.idle == nil {
		l.idle = time.AfterFunc(keptFor, l.close)
	}
	defer l.idle.Reset(keptFor)
	l.sampler.Deadline = time.Now().Add(record.QuestionTime)
	return m.watch.Locate(l.sampler, []jobinfo.Place{place})[0]
}

func (l *excuseLocator) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sampler.Close()
}

// sentDigests are those that the launcher has been told of. Ranks mostly have the same, so few are sent.
type sentDigests struct{ known sync.Map }

func (m *Monitor) sendDigests(rank jobinfo.Proc) {
	fresh := slices.DeleteFunc(m.watch.Digests(rank), func(d evidence.Digest) bool {
		_, isKnown := m.digests.known.LoadOrStore(d, true)
		return isKnown
	})
	if len(fresh) > 0 {
		m.send(&msg.Digests{Digests: fresh})
	}
}
