package jobstate

import (
	"strings"
	"syscall"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file explains the end of a job, once all its hosts have ended.

// conclude adds the explanation to the last message, and has it kept. Nothing else is left to do by now, so the
// diagnosis is made here and is no effect. If it fails, the message stays as it is.
func (j *job) conclude() {
	wasCutShort := j.Ending.Status() == exit.Timeout && j.Ending.WasInterrupted()
	snapshot := j.finalEvidence(wasCutShort)
	d, err := observe.Diagnose(snapshot)
	if err != nil {
		j.reports.noteFault(err)
		return
	}
	const maxPrinted = 20
	for _, e := range d.Errors[:min(len(d.Errors), maxPrinted)] {
		j.Print.Always("%s", e.Text())
	}
	if len(d.Errors) > maxPrinted {
		j.Print.Always("only the first %d errors are shown; --report FILE keeps them all", maxPrinted)
	}
	afterHeadline, atEnd := d.Closing.Text()
	j.Ending.Explain(d.Closing.Headline, afterHeadline, atEnd)
	// A report that was made at the time limit or for --kill-on has been saved already, though without errors.
	isSaved := wasCutShort && j.reports.latest != nil && len(d.Errors) == 0
	isWanted := d.Verdict == diagnose.Failed || j.rankOptions.Recorder.IsStrict
	j.Queue.Add(KeepEnd{Diagnosis: d, SavesReport: isWanted && !isSaved})
}

// finalEvidence returns the end, with the snapshot that goes with it if there is one.
func (j *job) finalEvidence(wasCutShort bool) *evidence.Snapshot {
	findings := j.findings.conclude(wasCutShort)
	end := &evidence.End{Status: j.Ending.Status(), Message: j.Ending.Message(), Began: j.Began, Time: j.Queue.Now}
	headline, _, _ := strings.Cut(end.Message, "\n")
	end.Failures = j.failures.list(headline)
	end.Findings = findings
	var seen *evidence.Snapshot
	switch {
	case !j.Ending.HasFailed():
		end.Kind, seen = evidence.Finished, j.reports.atEnd
	case findings != nil && end.Status == exit.Unsafe && end.Failures == nil && !wasCutShort:
		end.Kind = evidence.FoundUnsafe
	case end.Failures != nil:
		end.Kind, seen = evidence.RankFailed, j.reports.atFailure
	case j.Ending.IsCausedByLoss():
		end.Kind = evidence.HostLost
	case !j.Ending.WasInterrupted() && (!j.HasRanks() || j.ranks.hasNotStarted):
		end.Kind = evidence.NotLaunched
	default:
		end.Kind, seen = evidence.Interrupted, j.reports.latest
		if j.Options.Batch != nil && end.Status == exit.Signal(syscall.SIGTERM) {
			end.Scheduler, end.WallTime = j.Options.Batch.Name, j.reports.wallTime
		}
	}
	snapshot := evidence.Snapshot{Job: j.Launcher.JobID, Program: programName(j.rankOptions.Programs),
		Time: j.Queue.Now}
	if seen != nil {
		snapshot = *seen
	}
	if target := j.reports.target; target != nil {
		end.Ranks, end.Hosts = target.Size, len(target.Agents)
		if end.Failures != nil {
			snapshot.Size = target.Size
		}
	}
	snapshot.End, snapshot.TimeUse = end, j.reports.timeUse
	return &snapshot
}
