package ending

import (
	"time"

	"github.com/rankrun/rankrun/internal/launch/fleet/step"
)

// This file holds the deadline, at which a job stops waiting for its hosts, its reports and its output.

// After a signal or the time limit, rankrun exits within 15 s, whatever hangs. These are the parts of that time, in
// order. The deadline comes after the first three, and a longer --grace adds to it. A job that ends by itself has none.
const (
	LookTimeout    = 7 * time.Second // for the last look at the job
	usualGrace     = 2 * time.Second
	cleanUpTimeout = 2 * time.Second // for the hosts to send their last output and remove their files
	GiveUpTimeout  = time.Second     // for the guards to report what their agents are blocked on
	ExitTimeout    = 2 * time.Second // for the last message, and for killing what is left
)

// DeadlineReached is the event of the deadline's timer. It comes again for each later deadline that was replaced.
type DeadlineReached struct{ step.IsEvent }

// HasDeadline reports whether a deadline is set.
func (e *Ending) HasDeadline() bool { return !e.deadline.IsZero() }

// ExitBy returns when the process is to exit. The job must have a deadline.
func (e *Ending) ExitBy() time.Time { return e.deadline.Add(GiveUpTimeout + ExitTimeout) }

// NoProcessesLeft sets the deadline of a job that awaits the scheduler, since no rank needs time for a checkpoint now.
func (e *Ending) NoProcessesLeft() {
	if e.phase == AwaitingScheduler {
		e.endWithin(LookTimeout + cleanUpTimeout)
	}
}

// setFullDeadline leaves time for a last look, the grace period and the clean-up.
func (e *Ending) setFullDeadline() {
	e.endWithin(LookTimeout + max(e.grace, usualGrace) + cleanUpTimeout)
}

// endWithin sets the deadline, unless an earlier one is set.
func (e *Ending) endWithin(d time.Duration) {
	deadline := e.queue.Now.Add(d)
	if !e.HasDeadline() || deadline.Before(e.deadline) {
		e.deadline = deadline
		e.queue.After(d, DeadlineReached{})
	}
}
