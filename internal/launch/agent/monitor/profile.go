package monitor

import (
	"context"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/usage"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file has the ranks sampled, for a profile. Only those of the first world are.

func (m *Monitor) newSampler() *usage.Sampler {
	return usage.New(usage.Config{Watch: m.watch, Recover: m.Recover, OnDenied: func() { m.send(&msg.Denied{}) }})
}

// Configure takes a launch, before any of its ranks starts.
func (m *Monitor) Configure(launch *msg.Launch) {
	if launch.World.ID == jobinfo.FirstWorld {
		m.sampler.Configure(launch.Profile, launch.Oversubscribed)
		m.idleGPUs.Configure(launch.Apps[0], time.Now())
	}
}

// Profile answers with this host's samples, after any time for which it is asked to watch.
func (m *Monitor) Profile(ask *msg.Profile) (answer *msg.Profiled) {
	answer = &msg.Profiled{}
	defer m.Recover()
	sampler := m.sampler
	if ask.Foreign != "" {
		known, isKnown := m.foreignSamplers.Load(ask.Foreign)
		if !isKnown {
			known, _ = m.foreignSamplers.LoadOrStore(ask.Foreign, usage.Attach(m.foreignWatch(ask.Foreign), m.Recover))
		}
		sampler = known.(*usage.Sampler)
	}
	ctx, cancel := context.WithCancel(m.surveyContext)
	defer cancel()
	m.watches.Store(ask.Token, cancel)
	defer m.watches.Delete(ask.Token)
	answer.Samples = sampler.Answer(ctx, ask.Request)
	if ask.IsLast {
		sampler.Close()
	}
	return answer
}

// EndWatch has a Profile answer at once.
func (m *Monitor) EndWatch(token uint64) {
	if cancel, isUnderWay := m.watches.Load(token); isUnderWay {
		cancel.(context.CancelFunc)()
	}
}
