// Package ending decides when a job ends, why, and how long that may take. It does no I/O.
//
// An Ending is always in one Phase. Each method that reports an event records the cause, and then looks the event up
// in the table of transitions in phase.go, which gives the next phase and the order for the hosts.
//
// The first failure is the cause, and gives the exit status. The deaths that rankrun's own signals bring about come
// later, and so never replace it. A cause is replaced only when it turns out to be a consequence, because news from
// several hosts may arrive in any order:
//
//   - A rank has died of a scheduler's SIGTERM just before the launcher received that signal too.
//   - A scheduler has killed another host's processes just before it sent SIGTERM to the launcher's.
//   - A library has called MPI_Abort because it lost a peer, whose crash or whose host's loss is reported next.
package ending

import (
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// FailureDelay is how long the other ranks are left alone after a failure, so that they can print why they fail too.
// Until it has passed, no signal that a rank dies of is rankrun's own.
const FailureDelay = 200 * time.Millisecond

// lateTermDelay is how long the ranks are left alone after the loss of a host, if a scheduler's SIGTERM may follow.
const lateTermDelay = time.Second

// An Ending is the state of a job's end.
type Ending struct {
	queue     *step.Queue
	stopHosts func(*msg.Stop)
	grace     time.Duration

	// KillsOthersFirst says that the job's scheduler, when it deletes a job, may kill other hosts' processes before it
	// signals those of the launcher's host.
	KillsOthersFirst bool

	phase     Phase
	stoppedAt time.Time // when the hosts were first told to stop
	deadline  time.Time // zero if there is none

	cause *exit.Error // nil while the job has not failed
	abort *abort      // not nil while a call of MPI_Abort is the cause
	loss  *loss       // the first host that was lost, if any

	wasInterrupted   bool // the cause is a signal, the time limit or --kill-on
	awaitsSlowSurvey bool // the hosts may wait for a survey for longer than an interrupt allows
}

// New returns the Ending of a running job. It passes each order for the hosts to stopHosts. grace is the time that
// they leave between SIGTERM and SIGKILL.
func New(queue *step.Queue, grace time.Duration, stopHosts func(*msg.Stop)) *Ending {
	return &Ending{queue: queue, stopHosts: stopHosts, grace: grace, phase: Running}
}

// Phase returns the present phase.
func (e *Ending) Phase() Phase { return e.phase }

// IsStopping reports whether the hosts have been told to stop.
func (e *Ending) IsStopping() bool { return e.phase.IsStopping() }

// StoppedAt returns when they were first told, or zero.
func (e *Ending) StoppedAt() time.Time { return e.stoppedAt }

// RanksAreUndisturbed reports whether no rank has had a signal from rankrun, so that a look at them is still of use.
func (e *Ending) RanksAreUndisturbed() bool {
	return !e.IsStopping() || e.phase == Failing && e.queue.Since(e.stoppedAt) < FailureDelay || e.mayBeDeletion()
}

// mayBeDeletion reports whether the job is failing over the loss of a host, which a SIGTERM would still explain.
func (e *Ending) mayBeDeletion() bool {
	if !e.KillsOthersFirst || e.loss == nil || e.phase != Failing || e.wasInterrupted {
		return false
	}
	followsFailure := e.loss.at.Sub(e.stoppedAt) >= FailureDelay
	return !followsFailure && e.queue.Since(e.loss.at) < lateTermDelay
}

// transit makes the transition for a trigger, if the table has one. stop holds the details of its order.
func (e *Ending) transit(on trigger, stop msg.Stop) {
	t, found := findTransition(e.phase, on)
	if !found {
		return
	}
	if !e.IsStopping() && t.to.IsStopping() {
		e.stoppedAt = e.queue.Now
	}
	e.phase = t.to
	if t.order != noOrder {
		stop.AwaitScheduler = t.order == awaitScheduler
		stop.Now = t.order == killNow
		e.stopHosts(&stop)
	}
}

// Finish ends a job whose work is done. What is left on the hosts gets delay to end by itself. With listClaims, each
// host reports the cores that other jobs have claimed.
func (e *Ending) Finish(delay time.Duration, listClaims bool) {
	e.transit(workDone, msg.Stop{Finished: true, Delay: delay, ListClaims: listClaims})
}

// Fail ends the job over a failure. The ranks get SIGTERM after delay.
func (e *Ending) Fail(cause *exit.Error, delay time.Duration) { e.fail(cause, msg.Stop{Delay: delay}) }

// FailAfterSurvey is Fail for a job whose hosts have just been asked for a survey, which they are to wait for no longer
// than timeout.
func (e *Ending) FailAfterSurvey(cause *exit.Error, timeout time.Duration) {
	e.fail(cause, msg.Stop{Delay: FailureDelay, SurveyTimeout: timeout})
}

func (e *Ending) fail(cause *exit.Error, stop msg.Stop) {
	e.addCause(cause)
	stop.SkipSurveys = e.phase == LastLook
	e.transit(failure, stop)
}

// BeginLastLook notes that the time limit has come, and sets the deadline. Interrupt must follow within LookTimeout.
func (e *Ending) BeginLastLook(cause *exit.Error) {
	e.wasInterrupted = e.RecordFailure(cause)
	e.transit(timeLimit, msg.Stop{})
	e.setFullDeadline()
}

// Interrupt ends the job because the user has asked for that, by a signal, --timeout or --kill-on.
func (e *Ending) Interrupt(cause *exit.Error) {
	e.wasInterrupted = e.wasInterrupted || e.cause == nil
	e.addCause(cause)
	if e.phase == Failing && e.awaitsSlowSurvey {
		e.stopHosts(&msg.Stop{SkipSurveys: true})
	}
	e.transit(interrupt, msg.Stop{SkipSurveys: e.phase == LastLook})
	e.setFullDeadline()
}

// InterruptAgain kills the ranks of a job that has been interrupted, without a grace period.
func (e *Ending) InterruptAgain() {
	e.transit(secondInterrupt, msg.Stop{})
	e.endWithin(2 * cleanUpTimeout)
}

// SchedulerTerm ends a batch job that has received SIGTERM. The ranks keep the time that the scheduler leaves them,
// unless they are being ended for another reason already. Then the signal counts as an interrupt.
func (e *Ending) SchedulerTerm(cause *exit.Error) {
	switch {
	case e.phase == AwaitingScheduler:
	case e.mayBeDeletion():
		e.cause = nil
		e.abort = nil
		e.loss.isCause = false
		e.loss.isByScheduler = true
		e.Interrupt(cause)
	case !e.RanksAreUndisturbed() || e.loss != nil:
		e.Interrupt(cause)
	default:
		if e.cause == nil || e.phase == Failing { // a failure so recent was most likely caused by the same signal
			e.cause = cause
			e.abort = nil
			e.wasInterrupted = true
		}
		e.transit(schedulerTerm, msg.Stop{})
	}
}
