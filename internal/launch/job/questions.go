package job

import (
	"context"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/report"
)

// This file answers the questions that other processes, such as rankrun why, put to a running job.

// The questions, besides contact.Who. Their names are sent as text, and a newer rankrun may ask an older job.
const (
	Where   contact.Question = "where"   // answered by a diagnosis for which no rank is stopped
	Why     contact.Question = "why"     // answered by a whole diagnosis
	Stacks  contact.Question = "stacks"  // answered by one that has the stacks of all threads
	Profile contact.Question = "profile" // answered by a profile of the span that it is asked For
)

// An answerer returns one line of JSON. It runs on a goroutine of its own, and may ask the hosts through l.ask until
// the deadline.
type answerer func(l *looks, a asking) string

// An asking is what comes with a question.
type asking struct {
	asker    context.Context // ends when the client has gone
	span     time.Duration   // of contact.Question.For
	deadline time.Time
}

func answerers() map[contact.Question]answerer {
	return map[contact.Question]answerer{
		Where: func(l *looks, a asking) string {
			return diagnosisJSON(l.observer(a.deadline).LookOnce(evidence.NoStacks))
		},
		Why: func(l *looks, a asking) string {
			return diagnosisJSON(l.why(evidence.StillStacks, a.deadline))
		},
		Stacks: func(l *looks, a asking) string {
			return diagnosisJSON(l.why(evidence.AllThreads, a.deadline))
		},
		Profile: func(l *looks, a asking) string {
			const forLines = 10 * time.Second
			request := profile.Request{Span: min(a.span, profile.MaxSpan), Stacks: profile.AnyMeans, Lines: forLines}
			return report.ProfileJSON(l.profileFor(a.asker, request))
		},
	}
}

// why adds to the diagnosis of a job that is not stuck where its time goes.
func (l *looks) why(stacks evidence.Stacks, deadline time.Time) (*diagnose.Diagnosis, error) {
	d, err := l.observer(deadline).Look(stacks)
	if err == nil && d.Verdict == diagnose.Running && time.Until(deadline) > 2*fleetstate.AnswerTimeout {
		d.Evidence.TimeUse = l.timeUse()
		d.TimeUse = d.Evidence.TimeUse
	}
	return d, err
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
		handlers[question] = func(asker context.Context, span time.Duration) string {
			time.Sleep(time.Until(ready))
			return x.answer(answerer, asking{asker, span, time.Now().Add(contact.LookTimeout)})
		}
	}
	return contact.Serve(x.record, handlers)
}

// answer returns "" if the job has begun to end, since the answer would describe ranks that are being killed.
func (x *executor) answer(of answerer, a asking) (text string) {
	fault := observe.Contain(func() { text = of(x.looks, a) })
	switch {
	case !x.driver.IsRunning():
		return ""
	case fault != nil:
		return report.FailureJSON(fault)
	}
	return text
}
