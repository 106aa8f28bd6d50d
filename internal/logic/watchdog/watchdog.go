// Package watchdog decides when to look at a job, how closely, and what to do about what is seen.
package watchdog

import (
	"fmt"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// TickEvery is how often a Watchdog must Tick. It counts ticks and not the clock, so time spent suspended is no stall.
const TickEvery = evidence.BlockedAfter / 8

// A KillOn says which reports end the job.
type KillOn string

// The choices.
const (
	Never    KillOn = "never"
	Deadlock KillOn = "deadlock" // any verdict that is proven
	Stall    KillOn = "stall"    // any that is reported
)

// A Policy is what the user has asked of the watchdog.
type Policy struct {
	StallAfter time.Duration // 0 for never
	KillOn     KillOn
}

// Signs are what the hosts have said since the last tick.
type Signs struct {
	Moving     bool
	Blocked    bool // a further rank has come to stand still
	Unrecorded bool // some rank's progress cannot be seen
	Printed    bool
}

// A Job is what a Watchdog acts on.
type Job interface {
	LookOnce(evidence.Stacks) *diagnose.Diagnosis
	Report(d *diagnose.Diagnosis, brief bool)
	Say(text string)
	Kill(reason string)
}

// A Watchdog reports a job that is stuck.
type Watchdog struct {
	Policy
	job Job

	now, quiet time.Duration // by its own ticks
	nextProof  time.Duration // when to look for one
	pause      time.Duration // before the look after that
	rested     time.Duration // no look begins sooner, which bounds their cost
	nextStall  time.Duration // how long the job must have been quiet
	flawedAt   time.Duration // when a mismatch was first seen
	proven     idset.Set     // the culprits that have been reported
	stalled    bool          // a stall has been reported, and has not ended
	seen       map[string]bool
}

const firstPause, longestPause = evidence.BlockedAfter, 32 * evidence.BlockedAfter

// New returns the Watchdog of a job whose ranks have started.
func New(policy Policy, job Job) *Watchdog {
	return &Watchdog{Policy: policy, job: job, nextProof: firstPause, pause: firstPause, nextStall: policy.StallAfter, seen: map[string]bool{}}
}

// Tick may look at the job, and wait for that.
func (w *Watchdog) Tick(signs Signs) {
	w.now += TickEvery
	if w.quiet += TickEvery; signs.Moving || signs.Unrecorded && signs.Printed {
		w.resume()
	}
	if signs.Blocked {
		w.nextProof, w.pause = w.now, firstPause
	}
	if w.now >= max(w.nextProof, w.rested) {
		w.seekProof()
	}
	if w.StallAfter > 0 && w.quiet >= w.nextStall && w.proven == nil && (!w.stalled || signs.Unrecorded) {
		w.seekStall(signs.Unrecorded)
	}
}

func (w *Watchdog) resume() {
	if w.stalled {
		w.job.Say("the job has resumed, after a stall of " + words.About(w.quiet))
	}
	w.quiet, w.nextStall, w.stalled = 0, w.StallAfter, false
}

// isNew reports whether it is asked about text for the first time.
func (w *Watchdog) isNew(text string) bool {
	seen := w.seen[text]
	w.seen[text] = true
	return !seen
}

// seekProof stops no rank, unless the records leave only the stacks to be checked for a proof.
func (w *Watchdog) seekProof() {
	const large, restPerLook = 1024, 10
	d := w.job.LookOnce(evidence.NoStacks)
	if w.nextProof, w.pause = w.now+w.pause, min(2*w.pause, longestPause); d.Evidence.Size > large {
		w.rested = w.now + min(restPerLook*d.Evidence.Took, longestPause)
	}
	w.warn(d)
	if !d.Provable || d.Culprits.Intersect(w.proven) != nil {
		return
	}
	if d = w.job.LookOnce(evidence.StillStacks); d.Proven {
		w.prove(d)
	}
}

// warn tells once of a mismatch that the job has gone on from. At first sight, it may be one at which the job is about to hang.
func (w *Watchdog) warn(d *diagnose.Diagnosis) {
	switch {
	case len(d.Warnings) == 0 || d.Verdict != diagnose.Running:
	case w.flawedAt == 0:
		w.flawedAt, w.nextProof = w.now, w.now+firstPause
	case w.now-w.quiet > w.flawedAt+evidence.BlockedAfter/2 && w.isNew("warning"):
		w.job.Say("WARNING: " + d.Warnings[0] + "\nThe job still advances, so it goes on.")
	}
}

func (w *Watchdog) prove(d *diagnose.Diagnosis) {
	w.proven, w.stalled = w.proven.Union(d.Culprits), false
	w.job.Report(d, false)
	if w.KillOn == Deadlock || w.KillOn == Stall {
		w.job.Kill(fmt.Sprintf("ended the job over that %s, as --kill-on %s asks", d.Verdict, w.KillOn))
	} else {
		w.job.Say("the job is left running, and will never finish; --kill-on deadlock would end such a job")
	}
}

func (w *Watchdog) seekStall(unrecorded bool) {
	w.nextStall = w.quiet + w.StallAfter
	if !unrecorded {
		if d := w.job.LookOnce(evidence.NoStacks); d.Verdict == diagnose.Running {
			w.retry(d)
			return
		}
	}
	d := w.job.LookOnce(evidence.StillStacks)
	switch {
	case d.Verdict == diagnose.Running && w.stalled:
		w.resume()
	case d.Proven:
		w.prove(d)
	case d.Verdict == diagnose.Running || d.TooSoon || d.Still < w.StallAfter:
		if !unrecorded { // or a healthy job would be sampled too often
			w.retry(d)
		}
	case !w.stalled:
		w.stalled = true
		// A job that has come through a stall may have the same at every step.
		w.job.Report(d, !w.isNew(fmt.Sprint(d.Verdict, d.Groups[0].File, d.Groups[0].Line)))
		if w.KillOn == Stall {
			w.job.Kill("ended the job over that stall, as --kill-on stall asks")
		}
	}
}

// retry looks again soon at a job whose ranks have not quite stood still for long enough.
func (w *Watchdog) retry(d *diagnose.Diagnosis) {
	if d.TooSoon || d.Verdict != diagnose.Running {
		w.nextStall = w.quiet + max(2*TickEvery, w.StallAfter-d.Still)
	}
}
