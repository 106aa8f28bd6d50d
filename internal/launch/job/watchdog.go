package job

import (
	"time"

	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file runs the watchdog outside the state machine, because its looks block.

// A watchdogRunner runs the watchdog's ticks, one at a time. As its watchdog.Job it takes the looks that the watchdog
// asks for, and only collects the actions. The state machine carries those out, unless the job has begun to end
// meanwhile.
type watchdogRunner struct {
	watchdog *watchdog.Watchdog
	observer observe.Observer
	post     func(step.Event)
	actions  []jobstate.WatchdogAction
}

func newWatchdogRunner(policy watchdog.Policy, l *looks, post func(step.Event)) *watchdogRunner {
	r := &watchdogRunner{observer: l.observer(time.Time{}), post: post}
	r.watchdog = watchdog.New(policy, r)
	return r
}

func (r *watchdogRunner) tick(signs watchdog.Signs) jobstate.WatchdogTicked {
	r.actions = nil
	if err := observe.Contain(func() { r.watchdog.Tick(signs) }); err != nil {
		r.add(jobstate.WatchdogAction{Fault: err})
	}
	return jobstate.WatchdogTicked{Actions: r.actions}
}

func (r *watchdogRunner) add(action jobstate.WatchdogAction) { r.actions = append(r.actions, action) }

// LookOnce returns, for a look that has failed, a diagnosis on which the watchdog does not act.
func (r *watchdogRunner) LookOnce(stacks evidence.Stacks) *diagnose.Diagnosis {
	d, err := r.observer.LookOnce(stacks)
	if err != nil {
		r.add(jobstate.WatchdogAction{Fault: err})
		return &diagnose.Diagnosis{Verdict: diagnose.Unknown, TooSoon: true, Evidence: &evidence.Snapshot{}}
	}
	return d
}

func (r *watchdogRunner) Report(d *diagnose.Diagnosis, isBrief bool) {
	report := newReport(d, nil)
	r.add(jobstate.WatchdogAction{Report: &report, IsBrief: isBrief})
}

// Say passes a message on at once, unless it has to follow an earlier action.
func (r *watchdogRunner) Say(text string) {
	if len(r.actions) == 0 {
		r.post(jobstate.WatchdogSaid{Message: text})
	} else {
		r.add(jobstate.WatchdogAction{Message: text})
	}
}

func (r *watchdogRunner) Fail(d *diagnose.Diagnosis) {
	if d.Raised != nil {
		r.add(jobstate.WatchdogAction{Raised: d})
	} else {
		r.add(jobstate.WatchdogAction{Hang: d.Hang})
	}
}

func (r *watchdogRunner) Kill(reason string) { r.add(jobstate.WatchdogAction{Kill: reason}) }
