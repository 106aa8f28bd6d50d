package ending

import (
	"cmp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file keeps the cause of a job's failure, which gives its exit status and its last message.

// lostPeerCode is the code with which Open MPI 5 aborts when a peer's socket closes.
const lostPeerCode = 14

// CrowdedSurveyTimeout is how long hosts whose ranks share CPUs wait for the survey at a library's abort.
const CrowdedSurveyTimeout = 25 * time.Second

// An abort is a call of MPI_Abort.
type abort struct {
	at      time.Time
	code    int
	callers map[jobinfo.Proc]bool // the first, and all that have called it since
}

// A loss is a host whose link has ended.
type loss struct {
	host    int
	name    string
	reason  string // it may come a moment later than the loss itself
	isCause bool   // false if the job had failed before

	at            time.Time
	isByScheduler bool // it is part of the job's deletion
}

// Status returns the job's exit status.
func (e *Ending) Status() int {
	if e.cause == nil {
		return 0
	}
	return e.cause.Status
}

// HasFailed reports whether the job has a last message to print. Its status may still be 0, after MPI_Abort with 0.
func (e *Ending) HasFailed() bool { return e.cause != nil }

// HasLostHost reports whether any host has been lost.
func (e *Ending) HasLostHost() bool { return e.loss != nil }

// IsCausedByLoss reports whether that is why the job has failed.
func (e *Ending) IsCausedByLoss() bool { return e.loss != nil && e.loss.isCause }

// WasInterrupted reports whether the job has failed because of a signal, the time limit or --kill-on.
func (e *Ending) WasInterrupted() bool { return e.wasInterrupted }

// Explain adds to the message about the cause. A headline that is not empty replaces its first line. afterHeadline goes
// behind that line, and atEnd behind all that is said of the cause.
func (e *Ending) Explain(headline, afterHeadline, atEnd string) {
	if e.cause == nil {
		return
	}
	text := e.cause.Text + "\n"
	firstEnds := strings.Index(text, "\n")
	causeEnds := len(e.cause.Text)
	if later := strings.Index(text, "\nLater: "); later >= 0 {
		causeEnds = later
	}
	e.cause = &exit.Error{Status: e.cause.Status, Text: cmp.Or(headline, text[:firstEnds]) + afterHeadline +
		text[firstEnds:causeEnds] + atEnd + e.cause.Text[causeEnds:]}
}

// ChangeStatus gives a job that has failed another exit status, with the same message.
func (e *Ending) ChangeStatus(status int) { e.cause = &exit.Error{Status: status, Text: e.cause.Text} }

// Message returns why the job has failed, or "".
func (e *Ending) Message() string {
	switch {
	case e.cause == nil:
		return ""
	case e.loss == nil:
		return e.cause.Text
	case e.loss.isByScheduler:
		return e.cause.Text + "\nThe scheduler has ended the processes on " + e.loss.name +
			", so their last output may be missing."
	}
	lost := "lost " + e.loss.name + ": " + cmp.Or(e.loss.reason, "the connection to its agent has closed")
	if e.loss.isCause {
		return lost
	}
	return e.cause.Text + "\nLater: " + lost
}

// RecordFailure notes a failure that gives the job its status, but need not end it. It reports whether this is the
// first failure. A later one is dropped.
func (e *Ending) RecordFailure(cause *exit.Error) (isFirst bool) {
	if e.cause != nil {
		return false
	}
	e.cause = cause
	return true
}

// addCause notes a failure that ends the job. If an earlier one had left the job running, the message names both.
func (e *Ending) addCause(cause *exit.Error) {
	isFirst := e.RecordFailure(cause)
	if !isFirst && !e.IsStopping() && cause.Text != e.cause.Text {
		e.cause = exit.Errorf(e.cause.Status, "%s\nLater: %s", e.cause.Text, cause.Text)
	}
}

// Abort ends the job because a rank has called MPI_Abort. who names that rank and its host. surveyTimeout is
// how long the hosts are to wait for a survey that is under way, or 0 for the usual time. Abort returns its message.
func (e *Ending) Abort(m *msg.Abort, who string, surveyTimeout time.Duration) (message string) {
	if e.cause == nil {
		e.abort = &abort{at: e.queue.Now, code: m.Code, callers: map[jobinfo.Proc]bool{}}
	}
	if e.abort != nil {
		e.abort.callers[m.Proc] = true
	}
	e.awaitsSlowSurvey = e.awaitsSlowSurvey || surveyTimeout == CrowdedSurveyTimeout
	cause := exit.Errorf(abortStatus(m.Code), "%s called MPI_Abort with code %d", who, m.Code)
	e.fail(cause, msg.Stop{Delay: FailureDelay, SurveyTimeout: surveyTimeout})
	return cause.Text
}

// abortStatus keeps a code such as 256 from passing for success.
func abortStatus(code int) int {
	if code != 0 && code&0xff == 0 {
		return exit.Failure
	}
	return code & 0xff
}

// WithdrawAbort drops an MPI_Abort as the cause, if the rank whose end m reports is likely to have brought it about.
// It reports whether it has. The caller must then call Fail with that rank's end.
func (e *Ending) WithdrawAbort(m *msg.Exited, allowNoFinalize bool) bool {
	if e.abort == nil || e.abort.callers[m.Proc] || e.phase != Failing || e.queue.Since(e.abort.at) >= FailureDelay {
		return false
	}
	crashes := []syscall.Signal{syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL, syscall.SIGKILL}
	hasCrashed := slices.Contains(crashes, m.Status.Signal())
	hasLeftPeers := m.Stage == jobinfo.InMPI && (m.Status != 0 || !allowNoFinalize)
	if hasCrashed || hasLeftPeers && e.abort.code == lostPeerCode {
		e.cause = nil
		e.abort = nil
		return true
	}
	return false
}

// LoseHost ends the job because a host is lost. It may be called again for the same host, once the reason is known.
// The first loss is reported even in a job that was ending anyway, since that host's last output is lost with it.
func (e *Ending) LoseHost(host int, name, reason string) {
	if e.loss != nil {
		if e.loss.host == host {
			e.loss.reason = cmp.Or(e.loss.reason, reason)
		}
		return
	}
	explainsAbort := e.abort != nil && e.abort.code == lostPeerCode
	e.loss = &loss{host: host, name: name, reason: reason, isCause: e.cause == nil || explainsAbort}
	e.loss.at = e.queue.Now
	e.loss.isByScheduler = e.KillsOthersFirst && e.phase == AwaitingScheduler
	e.abort = nil
	if e.loss.isCause {
		e.cause = &exit.Error{Status: exit.Failure}
	}
	var stop msg.Stop
	if e.KillsOthersFirst && e.phase == Running { // The agent must still be there to receive the SIGTERM.
		stop.Delay = lateTermDelay
	}
	e.transit(lostHost, stop)
}
