package job

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// noReport says why a report could not be made, if err is the first such reason.
func (j *job) noReport(err error) {
	if err != nil {
		j.failedOnce.Do(func() { j.say("a report on the job could not be made, which does not affect the job: %v", err) })
	}
}

// publish prints a report and saves it. It waits a while for the files.
func (j *job) publish(d *diagnose.Diagnosis, brief bool) {
	j.printReport(d, brief)
	j.save(d)
}

// printReport prints one line in place of a report that is brief, or is a proof that has been printed.
func (j *job) printReport(d *diagnose.Diagnosis, brief bool) {
	var text string
	if err := observe.Contain(func() { text = report.DiagnosisText(d) }); err != nil {
		j.noReport(err)
		return
	}
	j.within(func() {
		switch repeats := j.reported != nil && d.Verdict == j.reported.Verdict && slices.Equal(d.Culprits, j.reported.Culprits); {
		case brief || repeats:
			j.say("as before: %s", d.Summary)
		default:
			j.console.Print("rankrun: " + text)
		}
		if d.Proven {
			j.reported = d
		}
	})
}

// save writes all files side by side, so that one which hangs does not cost the others.
func (j *job) save(d *diagnose.Diagnosis) {
	const patience = 10 * time.Second
	var saves sync.WaitGroup
	for _, path := range slices.Compact(slices.Sorted(slices.Values(j.Reports))) {
		saves.Go(func() {
			if !hung.Finishes(patience, func() { j.saveTo(path, d) }) {
				j.say("the report is still not written to %s", path)
			}
		})
	}
	saves.Wait()
}

func (j *job) saveTo(path string, d *diagnose.Diagnosis) {
	turn, _ := j.saving.LoadOrStore(path, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	j.noReport(observe.Contain(func() {
		if err := report.Save(path, d); err != nil {
			j.say("%v", err)
		}
	}))
}

// timeOut ends the job once it has been looked at.
func (j *job) timeOut() {
	cause := exit.Errorf(exit.Timeout, "ended the job at its time limit of %s%s", words.Duration(j.Timeout), j.unfinished())
	end := sync.OnceFunc(func() {
		j.fail(cause, 0)
		j.losePatience()
	})
	if j.stopping || !j.usesMPI() && (!j.WantsTraces || j.live == 0) {
		end()
		return
	}
	j.timedOut, j.cause = true, cmp.Or(j.cause, cause)
	j.setDeadline()
	j.after(lookTimeout, end) // the evidence is in by then, and its diagnosis needs no rank
	observer := j.observer(time.Now().Add(lookTimeout - time.Second/4))
	j.owe(func() {
		d, err := observer.Look(evidence.AllStacks)
		j.noReport(err)
		valid := err == nil && (j.isUndisturbed() || time.Now().After(observer.Deadline))
		if valid {
			j.printReport(d, false)
		}
		j.within(end)
		if valid {
			j.save(d)
		}
	})
}

func (j *job) isUndisturbed() (is bool) { return j.within(func() { is = !j.stopping }) && is }

// owe keeps the job from ending until work, which runs on a goroutine of its own, is done.
func (j *job) owe(work func()) {
	j.owed++
	go func() {
		j.noReport(observe.Contain(work))
		j.within(func() { j.owed-- })
	}()
}

// lastLook asks once, before the hosts hear of a TERM. They may have only a moment to live, and their ranks less.
func (j *job) lastLook() {
	if j.stopping && (j.finished || time.Since(j.stoppedAt) >= settleAfterFailure) || !j.usesMPI() || j.owed > 0 {
		return
	}
	await := j.beginSurvey(msg.Survey{Scope: evidence.Scope{All: true}, Stacks: evidence.StillStacks}, time.Now().Add(lookTimeout))
	j.owe(func() {
		switch d, err := observe.Diagnose(await()); {
		case err != nil:
			j.noReport(err)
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
	await := j.beginSurvey(msg.Survey{Scope: evidence.Scope{All: true}, Stacks: evidence.StillStacks}, time.Time{})
	j.owe(func() {
		switch d, err := observe.Diagnose(await()); {
		case err != nil:
			j.noReport(err)
		case d.Verdict == diagnose.Mismatch:
			j.publish(d, false)
		case len(d.Warnings) > 0:
			j.say("WARNING: %s", d.Warnings[0])
		}
	})
}

// lastCalls returns a crashed rank's, as further lines of a message.
func (j *job) lastCalls(m *msg.Exited) string {
	const most = 6
	var calls []string
	j.noReport(observe.Contain(func() { calls = diagnose.History(m.LastCalls, j.world(m.Proc.World).Size, m.Comms) }))
	if len(calls) == 0 {
		return ""
	}
	return "\nIts last MPI calls, the latest last:\n  " + strings.Join(calls[max(0, len(calls)-most):], "\n  ")
}
