package jobstate

import (
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/ending"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file decides when a report is made, printed and saved.

// reports looks at a job that is about to end, and prints and saves all reports. The launcher does not exit while one
// is being made, unless its deadline has passed.
type reports struct {
	shared
	findings   *findings
	target     *fleetstate.SurveyTarget // nil before the launch
	launchedAt time.Time

	pendingLooks, pendingSaves int
	printedProof               *diagnose.Diagnosis // the latest, if any
	hasReportedFault           bool

	digests             digests
	hasWarnedOfMismatch bool
	atEnd               *evidence.Snapshot // if the digests have differed

	// These are kept for the explanation of the job's end.
	latest              *evidence.Snapshot // of the last report, unless the job has gone on since
	atFailure           *evidence.Snapshot
	failureLookAt       time.Time // when that was last asked for
	abortLookAt         time.Time // likewise, for a look at an abort
	wallTime            *evidence.WallTime
	hasAskedForWallTime bool
	timeUse             string // the main line of the profile

	timeLimitCause *exit.Error
	lookDeadline   time.Time // of the look at the time limit
}

// lastLookTimedOut ends the time in which ranks are left running for the look at the time limit.
type lastLookTimedOut struct{ step.IsEvent }

func (r *reports) arePending() bool { return r.pendingLooks > 0 || r.pendingSaves > 0 }

// handle takes an event that concerns a report, and reports whether e was one.
func (r *reports) handle(e step.Event) bool {
	switch e := e.(type) {
	case Diagnosed:
		r.diagnosed(e)
	case lastLookTimedOut: // the evidence is in by now, and its diagnosis needs no rank
		r.Ending.Interrupt(r.timeLimitCause)
	case WallTimeFound:
		r.pendingLooks--
		r.wallTime = e.WallTime
	case SaveFailed:
		if e.Fault != nil {
			r.noteFault(e.Fault)
		} else {
			r.Print.Always("%s", e.Message)
		}
	default:
		return false
	}
	return true
}

// atTimeLimit ends the job, after a look if there is anything to see.
func (r *reports) atTimeLimit() {
	const margin = time.Second / 4 // the look must end before the ranks are signalled
	r.timeLimitCause = r.TimeLimitError(r.unfinishedRanks())
	wantsTraces := r.rankOptions.WantsTraces && r.worlds.running > 0
	if r.Ending.IsStopping() || !r.worlds.canBeStuck() && !wantsTraces {
		r.Ending.Interrupt(r.timeLimitCause)
		return
	}
	r.Ending.BeginLastLook(r.timeLimitCause)
	r.Queue.After(ending.LookTimeout, lastLookTimedOut{})
	r.lookDeadline = r.Queue.Now.Add(ending.LookTimeout - margin)
	r.pendingLooks++
	r.Queue.Add(Look{Deadline: r.lookDeadline})
}

// unfinishedRanks names the ranks of the first world that still run, as the end of a sentence.
func (r *reports) unfinishedRanks() string {
	first := r.worlds.first()
	if first == nil {
		return ", before its hosts were ready"
	}
	if running := first.runningRanks(); running != nil {
		return ", with " + words.Ranks(running) + " still running"
	}
	return ""
}

// lookBeforeTerm surveys the hosts before they are told of a SIGTERM. It asks only once, since a scheduler may leave
// them only a moment.
func (r *reports) lookBeforeTerm() {
	if r.Ending.RanksAreUndisturbed() && r.worlds.canBeStuck() && r.pendingLooks == 0 {
		r.survey(AtTerm, r.Queue.Now.Add(ending.LookTimeout))
	}
	if r.Options.Batch != nil && !r.hasAskedForWallTime {
		r.hasAskedForWallTime = true
		r.pendingLooks++
		r.Queue.Add(FindWallTime{})
	}
}

// lookAtFailure surveys the other ranks, unless that has just been done. It returns how long the hosts are to wait for
// such a survey, or 0 for the usual time.
func (r *reports) lookAtFailure() (surveyTimeout time.Duration) {
	hasOthers := r.worlds.canBeStuck() && r.worlds.running > 0 && (r.worlds.running > 1 || r.worlds.first().Size > 1)
	if !r.isFresh(r.failureLookAt) && hasOthers && r.pendingLooks == 0 && !r.Ending.IsStopping() {
		r.failureLookAt = r.Queue.Now
		r.survey(AtFailure, r.Queue.Now.Add(evidence.FailureLookTime))
	}
	return r.timeLeft(r.failureLookAt)
}

// isFresh reports whether a look that began at some time belongs to the failure at hand.
func (r *reports) isFresh(began time.Time) bool {
	return r.Queue.Since(began) <= 2*evidence.FailureLookTime
}

// timeLeft returns how long the hosts are still to wait for such a look, or 0 if there is none.
func (r *reports) timeLeft(began time.Time) time.Duration {
	if !r.isFresh(began) {
		return 0
	}
	return max(time.Millisecond, evidence.FailureLookTime-r.Queue.Since(began))
}

// noteProgress drops the last report's evidence. A part of the job may go on after a proof, and that still holds.
func (r *reports) noteProgress() {
	if r.printedProof == nil && r.Ending.Phase() == ending.Running {
		r.latest = nil
	}
}

// lookBeforeAbort surveys the hosts before they are told of an abort, unless that has just been done. Libraries often
// abort over collectives that do not match, with a message that does not say so. It returns how long the hosts are to
// wait for that survey, or 0 for the usual time.
//
// Where ranks share CPUs, an agent gets so little time beside those that spin that it may need much longer. It is given
// that time only if the library has aborted, since the survey is then all that can explain the abort.
func (r *reports) lookBeforeAbort(byProgram bool) (surveyTimeout time.Duration) {
	if r.Ending.IsStopping() || !r.worlds.canBeStuck() || r.printedProof != nil || r.isFresh(r.abortLookAt) {
		return r.timeLeft(r.abortLookAt)
	}
	if r.target.IsCrowded && !byProgram {
		r.survey(AtAbort, time.Time{})
		return ending.CrowdedSurveyTimeout
	}
	r.abortLookAt = r.Queue.Now
	r.survey(AtAbort, r.Queue.Now.Add(evidence.FailureLookTime))
	return evidence.FailureLookTime
}

// lookAtEnd must come when the last rank has ended, before the hosts are told to stop.
func (r *reports) lookAtEnd() {
	if r.digests.differ && !r.findings.coverMismatch() {
		r.survey(AtEnd, time.Time{})
	}
}

// survey asks for evidence within the present step, so that the question reaches each host ahead of any Stop.
func (r *reports) survey(occasion Occasion, deadline time.Time) {
	began := r.Queue.Now
	question := msg.Survey{Scope: evidence.Scope{All: true}, Stacks: evidence.AllStacks}
	switch occasion {
	case AtTerm:
		question.Stacks, question.BeforeSignal = evidence.StillStacks, true
	case AtEnd:
		question.Stacks = evidence.OnlyPlaces
	case AtFailure:
		question.Scope, question.AfterFailure = evidence.Scope{}, true
	}
	r.pendingLooks++
	r.Questions.Ask(r.target.Query(question, began, deadline), func(answers []fleetstate.Answer) {
		snapshot := r.target.Snapshot(answers, began, r.Queue.Now)
		if occasion == AtEnd {
			r.atEnd = snapshot
		} else {
			r.atFailure = snapshot
		}
		if occasion == AtFailure {
			r.pendingLooks--
		} else {
			r.Queue.Add(Diagnose{Occasion: occasion, Evidence: snapshot})
		}
	})
}

func (r *reports) diagnosed(e Diagnosed) {
	r.pendingLooks--
	switch {
	case e.Diagnosis == nil:
		r.noteFault(e.Err)
	case e.Occasion == AtTimeLimit:
		// If something else has ended the ranks during the look, it shows them dying, and is of no use.
		if !r.Ending.IsStopping() || r.Queue.Now.After(r.lookDeadline) {
			r.publish(e.Report)
		}
	case e.Occasion == AtTerm:
		r.diagnosedAtTerm(e.Report)
	case e.Occasion == AtEnd && r.hasWarnedOfMismatch:
	case e.Diagnosis.Verdict == diagnose.Mismatch:
		r.publish(e.Report)
	case len(e.Diagnosis.Warnings) > 0:
		r.Print.Always("%s", watchdog.WarningPrefix+e.Diagnosis.Warnings[0])
	}
	if e.Occasion == AtTimeLimit {
		r.Ending.Interrupt(r.timeLimitCause)
	}
}

// diagnosedAtTerm prints the report only if the job was stuck, and saves it if any host has answered.
func (r *reports) diagnosedAtTerm(report Report) {
	d := report.Diagnosis
	switch {
	case !slices.ContainsFunc(d.Evidence.Hosts, func(h evidence.Host) bool { return h.Groups != nil }):
	case d.Verdict == diagnose.Running:
		r.save(SaveReport{Diagnosis: d})
	default:
		r.publish(report)
	}
}

func (r *reports) publish(report Report) {
	r.print(report, false)
	r.save(SaveReport{Diagnosis: report.Diagnosis})
}

// print prints a report in full, or as one line if it is to be brief or repeats a proof.
func (r *reports) print(report Report, isBrief bool) {
	if report.Err != nil {
		r.noteFault(report.Err)
		return
	}
	d, earlier := report.Diagnosis, r.printedProof
	repeatsProof := earlier != nil && d.Verdict == earlier.Verdict && slices.Equal(d.Culprits, earlier.Culprits)
	if isBrief || repeatsProof {
		r.Print.Always("as before: %s", d.Summary)
	} else {
		r.Queue.Add(step.Print{Text: "rankrun: " + report.Text})
	}
	if d.Proven {
		r.printedProof = d
	}
}

// save saves a report. The exit waits for that, except for a report of the watchdog's: the job may go on to succeed,
// and a report file that hangs must not delay it then, or make it run into its time limit.
func (r *reports) save(effect SaveReport) {
	if effect.Diagnosis != nil {
		r.latest = effect.Diagnosis.Evidence
	}
	if !effect.ByWatchdog {
		r.pendingSaves++
	}
	r.Queue.Add(effect)
}

func (r *reports) saved() { r.pendingSaves-- }

// noteFault prints why a report could not be made, the first time that one could not. err may be nil.
func (r *reports) noteFault(err error) {
	if err != nil && !r.hasReportedFault {
		r.hasReportedFault = true
		r.Print.Always("a report on the job could not be made, which does not affect the job: %v", err)
	}
}
