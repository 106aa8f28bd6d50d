package job

import (
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/diagnose"
	"github.com/rankrun/rankrun/internal/evidence"
	"github.com/rankrun/rankrun/internal/exit"
	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/words"
)

// publish prints a report, unless it is a proof that has been printed, and saves it. It waits a while for the files.
func (j *job) publish(d *diagnose.Diagnosis, brief bool) {
	j.within(func() {
		switch repeats := j.reported != nil && d.Verdict == j.reported.Verdict && slices.Equal(d.Culprits, j.reported.Culprits); {
		case brief || repeats:
			j.say("as before: %s", d.Summary)
		default:
			j.console.Print("rankrun: " + report.DiagnosisText(d))
		}
		if d.Proven {
			j.reported = d
		}
	})
	j.save(d)
}

func (j *job) save(d *diagnose.Diagnosis) {
	const patience = 10 * time.Second
	saved := make(chan struct{})
	go func() {
		j.saving.Lock()
		defer j.saving.Unlock()
		for _, path := range j.Reports {
			if err := report.Save(path, d); err != nil {
				j.say("%v", err)
			}
		}
		close(saved)
	}()
	select {
	case <-saved:
	case <-time.After(patience):
		j.say("the report is still not written to %s", words.List(j.Reports))
	}
}

// timeOut ends the job once it has been looked at.
func (j *job) timeOut() {
	cause := exit.Errorf(exit.Timeout, "ended the job at its time limit of %s%s", words.Duration(j.Timeout), j.unfinished())
	end := func() {
		j.fail(cause, 0)
		j.losePatience()
	}
	if j.stopping || !j.usesMPI() && (!j.WantsTraces || len(j.worlds) == 0) {
		end()
		return
	}
	if j.timedOut = true; j.cause == nil {
		j.cause = cause
	}
	observer := j.observer()
	j.owe(func() {
		if d := observer.Look(msg.AllStacks); j.isUndisturbed() {
			j.publish(d, false)
		}
		j.within(end)
	})
}

func (j *job) isUndisturbed() (is bool) { return j.within(func() { is = !j.stopping }) && is }

// owe keeps the job from ending until work, which runs on a goroutine of its own, is done.
func (j *job) owe(work func()) {
	j.owed++
	go func() {
		work()
		j.within(func() { j.owed-- })
	}()
}

// lastLook asks once, before the hosts hear of a TERM. They may have only a moment to live, and their ranks less.
func (j *job) lastLook() {
	if j.stopping && (j.finished || time.Since(j.stoppedAt) >= settleAfterFailure) || !j.usesMPI() || j.owed > 0 {
		return
	}
	await := j.beginSurvey(msg.Survey{Scope: evidence.Scope{All: true}, Stacks: msg.StillStacks})
	j.owe(func() {
		switch d := diagnose.Of(await()); {
		case !slices.ContainsFunc(d.Evidence.Hosts, func(h evidence.Host) bool { return h.Groups != nil }):
		case d.Verdict == diagnose.Running:
			j.save(d)
		default:
			j.publish(d, false)
		}
	})
}

// seekMismatch asks once, before the hosts hear of an abort. Libraries often abort over a mismatch, in words that do not say so.
func (j *job) seekMismatch() {
	if j.stopping || !j.usesMPI() || j.reported != nil || j.worlds[0].Size == 1 {
		return
	}
	await := j.beginSurvey(msg.Survey{Scope: evidence.Scope{All: true}, Stacks: msg.StillStacks})
	j.owe(func() {
		if d := diagnose.Of(await()); d.Verdict == diagnose.Mismatch {
			j.publish(d, false)
		} else if len(d.Warnings) > 0 {
			j.say("WARNING: %s", d.Warnings[0])
		}
	})
}

// lastCalls returns a crashed rank's, as further lines of a message.
func (j *job) lastCalls(m *msg.Exited) string {
	const most = 6
	calls := diagnose.History(m.LastCalls, j.world(m.Proc.World).Size, m.Comms)
	if len(calls) == 0 {
		return ""
	}
	return "\nIts last MPI calls, the latest last:\n  " + strings.Join(calls[max(0, len(calls)-most):], "\n  ")
}
