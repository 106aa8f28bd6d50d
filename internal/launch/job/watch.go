package job

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/report"
)

// watching is what a job keeps for its watchdog, and for those who ask about it.
type watching struct {
	signs      watchdog.Signs // since the watchdog's last tick
	advancing  map[*host]bool
	unrecorded map[*host]bool
	reported   *diagnose.Diagnosis // the proof that was printed, if any
	owed       int                 // reports that the job waits for before it ends
	office     *contact.Server
	saving     sync.Map  // path → *sync.Mutex, which keeps the reports to one file in order
	failedOnce sync.Once // a report that could not be made has been told of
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

// beginWatch comes before the launch, so that whoever has seen a rank's output
// finds the job. All but that is put off for a moment, which spares short jobs the cost.
func (j *job) beginWatch(w *world) {
	card := contact.JobRecord{Job: j.id, Program: j.programName(), Ranks: w.Size, Hosts: w.Hosts, Started: j.began, Host: j.here.Hostname}
	if j.Batch != nil {
		card.Scheduler, card.Batch = j.Batch.Name, j.BatchID
	}
	const moment = 100 * time.Millisecond
	ready := time.Now().Add(moment)
	j.office = contact.Serve(card, func(question contact.Question) string {
		time.Sleep(time.Until(ready)) // ranks that are not started yet would seem lost
		return j.answer(question)
	})
	j.after(moment, func() {
		if j.stopping {
			return
		}
		if !j.HomeHangs {
			j.office.Announce(j.Batch != nil, j.Ports)
		}
		go j.runWatchdog(guardDog{j, j.observer(time.Time{})})
	})
}

// observer returns one that waits for no host beyond the deadline, unless that is zero.
func (j *job) observer(deadline time.Time) observe.Observer {
	return observe.Observer{
		Size: j.worlds[0].Size, Deadline: deadline,
		Check: func(d *diagnose.Diagnosis) []string { return j.checkStuck(d, deadline) },
		Survey: func(scope evidence.Scope, stacks evidence.Stacks) *evidence.Snapshot {
			limit := deadline
			if !deadline.IsZero() && !scope.All { // a large job is asked twice, and a silent host must not use up the time
				limit = time.Now().Add(time.Until(deadline) * 2 / 3)
			}
			return j.survey(msg.Survey{Scope: scope, Stacks: stacks}, limit)
		},
	}
}

// answer returns nothing once the job is ending.
func (j *job) answer(question contact.Question) string {
	var observer observe.Observer
	if !j.within(func() { observer = j.observer(time.Now().Add(contact.LookTimeout)) }) {
		return ""
	}
	look, stacks := observer.Look, evidence.StillStacks
	if question == contact.Where {
		look, stacks = observer.LookOnce, evidence.NoStacks
	}
	d, err := look(stacks)
	var text string
	if err == nil {
		err = observe.Contain(func() { text = report.DiagnosisJSON(d) })
	}
	switch {
	case !j.isAlive():
		return ""
	case err != nil:
		return report.FailureJSON(err)
	}
	return text
}

func (j *job) isAlive() (alive bool) {
	return j.within(func() { alive = !j.stopping && !j.timedOut }) && alive
}

func (j *job) pulse(h *host, m *msg.Activity) {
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
			j.noReport(observe.Contain(func() { dog.Tick(signs) }))
		}
	}
}

// A guardDog is the job as its watchdog sees it. It says nothing of a job that has begun to end, whose evidence is falling apart.
type guardDog struct {
	job      *job
	observer observe.Observer
}

// LookOnce stands in for a look that has failed with a diagnosis on which the watchdog does not act.
func (g guardDog) LookOnce(stacks evidence.Stacks) *diagnose.Diagnosis {
	d, err := g.observer.LookOnce(stacks)
	if err == nil {
		return d
	}
	if g.job.isAlive() {
		g.job.noReport(err)
	}
	return &diagnose.Diagnosis{Verdict: diagnose.Unknown, TooSoon: true, Evidence: &evidence.Snapshot{}}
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
