package fleet

import (
	"fmt"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/hostcheck"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/logic/timeuse"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file lets other goroutines put questions to the hosts, and wait for the answers.

// askers are the goroutines that wait in Ask.
type askers struct {
	mu      sync.Mutex
	lastID  int
	waiting map[int]chan<- []fleetstate.Answer
}

func (a *askers) add() (id int, answers <-chan []fleetstate.Answer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting == nil {
		a.waiting = map[int]chan<- []fleetstate.Answer{}
	}
	a.lastID++
	channel := make(chan []fleetstate.Answer, 1)
	a.waiting[a.lastID] = channel
	return a.lastID, channel
}

func (a *askers) deliver(e fleetstate.Answered) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting[e.Asker] <- e.Answers
	delete(a.waiting, e.Asker)
}

// Ask returns an Answer for each of the query's hosts, within its timeout. It must not be called on the loop's
// goroutine, and the query's questions must not be used again.
func (d *Driver) Ask(query fleetstate.Query) []fleetstate.Answer {
	id, channel := d.askers.add()
	d.Post(fleetstate.Ask{Asker: id, Query: query})
	select {
	case answers := <-channel:
		return answers
	case <-d.exited:
		return make([]fleetstate.Answer, len(query.Hosts))
	}
}

// Survey gathers the evidence about a world. It waits for no host beyond the deadline, unless that is zero.
func Survey(
	ask hostcheck.Asker, target *fleetstate.SurveyTarget, question msg.Survey, deadline time.Time,
) *evidence.Snapshot {
	began := time.Now()
	answers := ask(target.Query(question, began, deadline))
	return target.Snapshot(answers, began, time.Now())
}

// Profile has a world's hosts watch it, and returns where its time goes.
func Profile(ask hostcheck.Asker, target *fleetstate.SurveyTarget, question msg.Profile) *profile.Profile {
	began := time.Now()
	answers := ask(target.ProfileQuery(question))
	return timeuse.Of(target.ProfileInput(answers, question.Span, began, time.Now()))
}

// Hosts are those of a Visit, on which another launcher's job may run.
type Hosts struct {
	ask       hostcheck.Asker
	agents    []fleetstate.Agent
	unreached []facts.Unreached
}

// ListJobs returns every host's parts of other launchers' jobs, and a gap for each host that could not be asked.
func (h Hosts) ListJobs() (parts []jobinfo.ForeignJob, gaps []evidence.Gap) {
	for _, host := range h.unreached {
		gaps = append(gaps, evidence.Gap{Text: host.Reason})
	}
	query := fleetstate.Query{
		Hosts: fleetstate.HostsOf(h.agents), Same: &msg.ListForeign{}, Timeout: fleetstate.AnswerTimeout,
	}
	for i, answer := range h.ask(query) {
		if listed, hasAnswered := answer.Message.(*msg.ForeignJobs); hasAnswered {
			parts = append(parts, listed.Jobs...)
		} else if answer.TimedOut {
			text := fmt.Sprintf("%s has not answered in %s", h.agents[i].Name, words.Duration(query.Timeout))
			gaps = append(gaps, evidence.Gap{Text: text})
		}
	}
	return parts, gaps
}

// Survey returns the evidence about the job that the question names.
func (h Hosts) Survey(question msg.Survey) *evidence.Snapshot {
	return Survey(h.ask, &fleetstate.SurveyTarget{Agents: h.agents}, question, time.Time{})
}

// Profile returns where the time goes of the job that the question names.
func (h Hosts) Profile(job profile.Subject, question msg.Profile) *profile.Profile {
	p := Profile(h.ask, &fleetstate.SurveyTarget{Job: job.Job, Program: job.Program, Size: job.Size, Agents: h.agents},
		question)
	p.Launcher, p.Hosts = job.Launcher, job.Hosts
	return p
}

// CheckStuck returns what is wrong with the hosts of such a job.
func (h Hosts) CheckStuck(d *diagnose.Diagnosis) []string {
	return hostcheck.OfStuckJob(h.ask, h.agents, d, nil, time.Time{})
}
