package agentstate

import (
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file paces the sampling of the ranks' progress, and decides which samples are news for the launcher.

// activity has one sample taken in each interval, and never two at once.
type activity struct {
	out      *queue
	interval time.Duration

	begun     bool
	sampledAt time.Time    // when the current sample was begun
	last      msg.Activity // what the launcher was last told
}

// startSampling starts the sampling, unless an earlier launch has.
func (a *activity) startSampling() {
	if !a.begun {
		a.begun = true
		a.out.after(a.interval, activityDue{})
	}
}

func (a *activity) sample(now time.Time, stages Stages) {
	a.sampledAt = now
	a.out.add(SampleActivity{Stages: stages})
}

// sampled reports a change. Blocked is always news, since it says that a further rank has come to a stop.
func (a *activity) sampled(now time.Time, sample msg.Activity) {
	if sample != a.last || sample.Blocked {
		a.last = sample
		a.out.send(&sample)
	}
	a.out.after(max(0, a.interval-now.Sub(a.sampledAt)), activityDue{})
}
