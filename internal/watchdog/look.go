// Package watchdog decides when to look at a job, how closely, and what to do about what is seen.
package watchdog

import (
	"time"

	"github.com/rankrun/rankrun/internal/diagnose"
	"github.com/rankrun/rankrun/internal/evidence"
	"github.com/rankrun/rankrun/internal/msg"
)

// A Surveyor asks all of a job's hosts, and waits a while for their answers.
type Surveyor func(scope evidence.Scope, stacks msg.Stacks) *evidence.Snapshot

// An Observer looks at one job.
type Observer struct {
	Survey Surveyor
	Size   int
	Check  func(*diagnose.Diagnosis) []string // what is wrong with the hosts; may be nil
}

// Glance looks once. A large job is first asked what its ranks wait on, and then about that alone.
func (o Observer) Glance(stacks msg.Stacks) *diagnose.Diagnosis {
	const small = 4096
	scope := evidence.Scope{All: true}
	if o.Size > small {
		scope = o.Survey(evidence.Scope{}, msg.NoStacks).Needs()
	}
	d := diagnose.Of(o.Survey(scope, stacks))
	if stacks != msg.NoStacks && o.Check != nil && (d.Verdict == diagnose.Transport || d.Verdict == diagnose.Startup) {
		d.Evidence.Checks = o.Check(d)
	}
	return d
}

// Look goes on looking, if ranks have only just begun to wait, until one moves or they have settled.
func (o Observer) Look(stacks msg.Stacks) *diagnose.Diagnosis {
	const pause = 300 * time.Millisecond
	first := o.Glance(stacks)
	d := first
	for began := time.Now(); d.TooSoon && steps(d) == steps(first) && time.Since(began) < 2*evidence.Settling; {
		time.Sleep(pause)
		d = o.Glance(stacks)
	}
	return d
}

func steps(d *diagnose.Diagnosis) (sum uint64) {
	for _, h := range d.Evidence.Hosts {
		sum += h.Steps
	}
	return sum
}
