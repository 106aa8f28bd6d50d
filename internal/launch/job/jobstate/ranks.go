package jobstate

import (
	"cmp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file judges each rank that fails to start, aborts or exits.

// ranks decides what a rank's failure or end means for the job. docs/ending.md has the rules as users see them.
type ranks struct {
	shared
	arrivals *arrivals
	reports  *reports
	failures *failures

	hasNotStarted bool // the job has failed because a rank could not be started as it should
}

func (r *ranks) notStarted(m *msg.NotStarted) {
	r.hasNotStarted = true
	r.Ending.Fail(exit.Errorf(m.Status, "cannot start %s: %s", r.worlds.name(m.Proc), m.Reason), 0)
}

func (r *ranks) unrecorded(m *msg.Unrecorded) {
	r.hasNotStarted = true
	const format = "%s needs the recorder, and %s runs without: %s"
	r.Ending.Fail(exit.Errorf(exit.Failure, format, r.rankOptions.Recorder.NeededBy(), r.worlds.name(m.Proc), m.Reason),
		0)
}

// take takes an Abort or an Exited.
func (r *ranks) take(message msg.Message) {
	switch m := message.(type) {
	case *msg.Abort:
		surveyTimeout := r.reports.lookBeforeAbort(false)
		text := r.Ending.Abort(m, r.worlds.name(m.Proc), surveyTimeout)
		r.failures.add(m.Proc, evidence.Failure{Aborted: true, Code: m.Code}, text)
	case *msg.Exited:
		r.exited(m)
	}
}

// raised ends the job over ranks whose Python script has ended with an exception, and for which the others wait.
func (r *ranks) raised(d *diagnose.Diagnosis) {
	f := *d.Raised
	first := jobinfo.Proc{World: cmp.Or(f.World, jobinfo.FirstWorld), Rank: f.First}
	text := r.worlds.name(first) + " ended with an uncaught exception\n" +
		"The others would have waited for it for ever, so rankrun has ended the job."
	for rank := range f.Ranks.All() {
		r.failures.add(jobinfo.Proc{World: first.World, Rank: rank}, f, text)
	}
	r.reports.atFailure = d.Evidence
	r.Ending.Fail(exit.Errorf(exit.Failure, "%s", text), 0)
}

func (r *ranks) exited(m *msg.Exited) {
	const backgroundDelay = 2 * time.Second // for what ranks have left in the background, such as tee, to end by itself
	w := r.worlds.noteExit(m.Proc)
	if r.Ending.IsStopping() { // rankrun may have killed the rank, so as a rule its end says nothing
		causedAbort := r.Ending.WithdrawAbort(m, r.rankOptions.AllowNoFinalize)
		if causedAbort {
			r.judge(w, m)
		} else {
			r.failures.addLate(m, r.Ending.RanksAreUndisturbed())
		}
		return
	}
	r.judge(w, m)
	r.arrivals.exited(w, m)
	if r.worlds.running == 0 {
		r.reports.lookAtEnd()
		r.Ending.Finish(backgroundDelay, false)
	}
}

// judge fails the job if a rank's end calls for that.
func (r *ranks) judge(w *world, m *msg.Exited) {
	what := r.describeExit(m)
	fail := func(status int, detail string) {
		r.failures.add(m.Proc, failureOf(m), what+detail)
		r.Ending.FailAfterSurvey(exit.Errorf(status, "%s%s", what, detail), r.reports.lookAtFailure())
	}
	isAwaitedByNone := m.Stage == jobinfo.Finalized || r.rankOptions.AllowFailure && m.Stage != jobinfo.InMPI
	switch status := m.Status.ExitStatus(); {
	case m.Status.Signaled():
		// The launcher may receive the scheduler's SIGTERM only when it is too late for a look.
		if m.Status.Signal() == syscall.SIGTERM && r.Options.Batch != nil {
			r.reports.lookBeforeTerm()
		}
		fail(exit.Signal(m.Status.Signal()), r.hints(w, m))
	case status != 0 && isAwaitedByNone: // the others may still be writing their results
		r.failures.add(m.Proc, failureOf(m), what)
		isFirst := r.Ending.RecordFailure(exit.Errorf(status, "%s", what))
		if isFirst {
			r.Queue.After(2*time.Second, toleratedFailureDue{what: what})
		}
	case status != 0:
		fail(status, r.hints(w, m))
	case m.Stage == jobinfo.InMPI && r.isInDebugger(m.Proc):
		r.Ending.Fail(exit.Errorf(exit.Failure, "the debugger of %s has quit before the program had "+
			"called MPI_Finalize, so rankrun has ended the job", r.worlds.name(m.Proc)), 0)
	case m.Stage == jobinfo.InMPI && !r.rankOptions.AllowNoFinalize:
		detail := " without calling MPI_Finalize\n" +
			"Every rank must call MPI_Finalize before it exits, or the others wait for ever."
		if r.failures.notices[m.Proc] == nil {
			detail += "\nIf a script runs the program, it may have hidden a crash."
		}
		fail(exit.Failure, detail)
	}
}

func (r *ranks) isInDebugger(rank jobinfo.Proc) bool {
	return rank.World == jobinfo.FirstWorld && slices.ContainsFunc(r.rankOptions.Wraps, func(w jobinfo.Wrap) bool {
		return w.IsDebugger && w.Ranks.Has(rank.Rank)
	})
}

// describeExit returns a phrase such as "rank 2 on node1 exited with status 1".
func (s shared) describeExit(m *msg.Exited) string {
	return s.worlds.name(m.Proc) + " " + exit.Describe(m.Status)
}

// hints returns further lines for the message about a rank that has failed.
func (r *ranks) hints(w *world, m *msg.Exited) string {
	var text strings.Builder
	if m.ShmIsLow {
		text.WriteString("\n/dev/shm is full or small there, which is a likely cause. " +
			"Make room in it; in a container, raise its size.")
	}
	if m.Library.CutOff && m.InitCount == 0 && w.Size > 1 {
		text.WriteString("\nWARNING: its MPI program was a singleton, a world of size 1, " +
			"because a wrapper (env -i, sudo,\n" +
			"a container) dropped the PMI_* and PMIX_* variables. Have it pass them on.")
	}
	if m.Failure != nil && m.Failure.HasLostPeer && m.Stage == jobinfo.BeforeInit {
		text.WriteString(r.earlyExitHint(w, m.Proc.Rank))
	}
	const maxCalls = 6
	var calls []string
	r.reports.noteFault(observe.Contain(func() { calls = diagnose.History(m.LastCalls, w.Size, m.Comms) }))
	if len(calls) > 0 {
		text.WriteString("\n" + diagnose.LastCallsHeading + "\n  ")
		text.WriteString(strings.Join(calls[max(0, len(calls)-maxCalls):], "\n  "))
	}
	return text.String()
}

// earlyExitHint names the ranks that have succeeded before another failed for the loss of a peer.
func (r *ranks) earlyExitHint(w *world, failed int) string {
	var succeeded idset.Builder
	for rank, hasExited := range w.exited {
		if hasExited && rank != failed && !r.failures.hasEnded[jobinfo.Proc{World: w.ID, Rank: rank}] {
			succeeded.Add(rank)
		}
	}
	ranks := succeeded.Set()
	if ranks == nil {
		return ""
	}
	return "\nIt has lost another rank, and " + words.Ranks(ranks) + " had already exited with status 0.\n" +
		"Check that all ranks make the same number of steps: one with fewer batches leaves too early."
}

// toleratedFailureDue comes a while after a failure that has left the job running.
type toleratedFailureDue struct {
	step.IsEvent
	what string
}

// reportToleratedFailure prints the failure now, if the job's last message is not about to.
func (r *ranks) reportToleratedFailure(e toleratedFailureDue) {
	if !r.Ending.IsStopping() {
		r.Print.Always("%s; no rank needs it any more, so the others may finish", e.what)
	}
}

// vanishedRankDue comes when the wrapper of a vanished MPI program has had time to exit too.
type vanishedRankDue struct {
	step.IsEvent
	world *world
	rank  jobinfo.Proc
}

// vanished takes an MPI program that has died without MPI_Finalize, while its wrapper goes on.
func (r *ranks) vanished(rank jobinfo.Proc) {
	if w := r.worlds.byID[rank.World]; w != nil {
		w.vanished[rank.Rank] = true
		r.Queue.After(time.Second, vanishedRankDue{world: w, rank: rank})
	}
}

// checkVanished ends the job, since other ranks may be waiting for the program. If the programs of all ranks have
// died, none waits, and the wrappers may finish their work.
func (r *ranks) checkVanished(e vanishedRankDue) {
	const format = "the MPI program of %s ended without calling MPI_Finalize, and its wrapper went on"
	w := e.world
	if len(w.vanished) < w.Size && !w.exited[e.rank.Rank] && !r.rankOptions.AllowNoFinalize {
		cause := exit.Errorf(exit.Failure, format, r.worlds.name(e.rank))
		r.failures.add(e.rank, evidence.Failure{}, cause.Text)
		r.Ending.Fail(cause, 0)
	}
}
