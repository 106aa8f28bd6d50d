package job

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/contact"
	"github.com/rankrun/rankrun/internal/diagnose"
	"github.com/rankrun/rankrun/internal/evidence"
	"github.com/rankrun/rankrun/internal/exit"
	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/watchdog"
	"github.com/rankrun/rankrun/internal/words"
)

// watching is what a job keeps for its watchdog, and for those who ask about it.
type watching struct {
	signs      watchdog.Signs // since the watchdog's last tick
	advancing  map[*host]bool
	unrecorded map[*host]bool
	reported   *diagnose.Diagnosis // the proof that was printed, if any
	owed       int                 // reports that the job waits for before it ends
	office     chan *contact.Office
	saving     sync.Mutex
}

func (j *job) programName() string {
	var names []string
	for _, program := range j.Programs {
		name := filepath.Base(program.Argv[0])
		if len(program.Argv) > 1 && strings.HasPrefix(name, "python") && strings.HasSuffix(program.Argv[1], ".py") {
			name = filepath.Base(program.Argv[1])
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return words.List(names)
}

// beginWatch is put off for a moment, which spares short jobs the cost.
func (j *job) beginWatch() {
	if j.stopping {
		return
	}
	w := j.worlds[0]
	card := contact.Card{Job: j.id, Program: j.programName(), Ranks: w.Size, Hosts: w.Hosts, Started: j.began, Host: j.here.Hostname}
	if j.Batch != nil {
		card.Scheduler, card.Batch = j.Batch.Name, j.BatchID
	}
	j.office = make(chan *contact.Office, 1)
	go func() { j.office <- contact.Open(card, j.Batch != nil, j.Ports, j.answer) }()
	go j.runWatchdog(guardDog{j, j.observer()})
}

// closeOffice does not wait long for a home folder that hangs.
func (j *job) closeOffice() {
	if j.office == nil {
		return
	}
	closed := make(chan struct{})
	go func() {
		(<-j.office).Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(2 * time.Second):
	}
}

func (j *job) observer() watchdog.Observer {
	return watchdog.Observer{Size: j.worlds[0].Size, Check: j.checkStuck, Survey: func(scope evidence.Scope, stacks msg.Stacks) *evidence.Snapshot {
		return j.survey(msg.Survey{Scope: scope, Stacks: stacks})
	}}
}

// answer returns nothing once the job is ending.
func (j *job) answer(question contact.Question) string {
	var observer watchdog.Observer
	if !j.within(func() { observer = j.observer() }) {
		return ""
	}
	var d *diagnose.Diagnosis
	if question == contact.Where {
		d = observer.Glance(msg.NoStacks)
	} else {
		d = observer.Look(msg.StillStacks)
	}
	if !j.isAlive() {
		return ""
	}
	return report.DiagnosisJSON(d)
}

func (j *job) isAlive() (alive bool) {
	return j.within(func() { alive = !j.stopping && !j.timedOut }) && alive
}

func (j *job) pulse(h *host, m *msg.Pulse) {
	j.signs.Moving, j.signs.Blocked = j.signs.Moving || m.Moving, j.signs.Blocked || m.Blocked
	for _, set := range []struct {
		hosts map[*host]bool
		has   bool
	}{{j.advancing, m.Moving}, {j.unrecorded, m.Unrecorded}} {
		if delete(set.hosts, h); set.has {
			set.hosts[h] = true
		}
	}
}

// usesMPI reports whether there can be anything to diagnose.
func (j *job) usesMPI() bool { return len(j.worlds) > 0 && j.worlds[0].round > 0 }

func (j *job) runWatchdog(job guardDog) {
	dog := watchdog.New(j.Watch, job)
	for range time.Tick(watchdog.TickEvery) {
		var signs watchdog.Signs
		var usesMPI bool
		if !j.isAlive() || !j.within(func() {
			signs, j.signs, usesMPI = j.signs, watchdog.Signs{}, j.usesMPI()
			signs.Moving, signs.Unrecorded = signs.Moving || len(j.advancing) > 0, len(j.unrecorded) > 0
		}) {
			return
		}
		if usesMPI {
			dog.Tick(signs)
		}
	}
}

// A guardDog is the job as its watchdog sees it. It says nothing of a job that has begun to end, whose evidence is falling apart.
type guardDog struct {
	job *job
	watchdog.Observer
}

func (g guardDog) Report(d *diagnose.Diagnosis, brief bool) {
	if g.job.isAlive() {
		g.job.publish(d, brief)
	}
}

func (g guardDog) Say(text string) {
	if g.job.isAlive() {
		g.job.say("%s", text)
	}
}

func (g guardDog) Kill(reason string) {
	j := g.job
	j.within(func() {
		if !j.stopping {
			j.fail(&exit.Error{Status: exit.Timeout, Text: reason}, 0)
			j.losePatience()
		}
	})
}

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
