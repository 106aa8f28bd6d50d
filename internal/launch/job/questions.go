package job

import (
	"time"

	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/report"
)

// This file answers the questions that other processes, such as rankrun why, put to a running job.

// The questions, besides contact.Who. Their names are sent as text, and a newer rankrun may ask an older job.
const (
	Where  contact.Question = "where"  // answered by a diagnosis for which no rank is stopped
	Why    contact.Question = "why"    // answered by a whole diagnosis
	Stacks contact.Question = "stacks" // answered by one that has the stacks of all threads
)

// answerers returns the function that answers each question with one line of JSON. It runs on a goroutine of its own,
// and may ask the hosts through l.ask until the deadline.
func answerers() map[contact.Question]func(l *looks, deadline time.Time) string {
	return map[contact.Question]func(*looks, time.Time) string{
		Where: func(l *looks, deadline time.Time) string {
			return diagnosisJSON(l.observer(deadline).LookOnce(evidence.NoStacks))
		},
		Why: func(l *looks, deadline time.Time) string {
			return diagnosisJSON(l.observer(deadline).Look(evidence.StillStacks))
		},
		Stacks: func(l *looks, deadline time.Time) string {
			return diagnosisJSON(l.observer(deadline).Look(evidence.AllThreads))
		},
	}
}

func diagnosisJSON(d *diagnose.Diagnosis, err error) string {
	if err != nil {
		return report.FailureJSON(err)
	}
	return report.DiagnosisJSON(d)
}

func (x *executor) serveQuestions(e jobstate.ServeQuestions) *contact.Server {
	x.record = x.newRecord()
	x.record.Program, x.record.Ranks, x.record.Hosts = e.Target.Program, e.Target.Size, len(e.Target.Agents)
	x.record.Started = e.Began
	ready := time.Now().Add(jobstate.StartupDelay)
	handlers := contact.Handlers{}
	for question, answerer := range answerers() {
		handlers[question] = func() string {
			time.Sleep(time.Until(ready))
			return x.answer(answerer)
		}
	}
	return contact.Serve(x.record, handlers)
}

// answer returns "" if the job has begun to end, since the answer would describe ranks that are being killed.
func (x *executor) answer(answerer func(*looks, time.Time) string) (text string) {
	fault := observe.Contain(func() { text = answerer(x.looks, time.Now().Add(contact.LookTimeout)) })
	switch {
	case !x.driver.IsRunning():
		return ""
	case fault != nil:
		return report.FailureJSON(fault)
	}
	return text
}
