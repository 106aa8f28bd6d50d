package fleetstate

import (
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/timeuse"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file asks a world's hosts for their samples, and collects the answers.

// ProfileQuery returns the query for a profile.
func (t *SurveyTarget) ProfileQuery(question msg.Profile) Query {
	question.JobSize = t.Size
	return Query{Hosts: HostsOf(t.Agents), Same: &question, Timeout: question.Span + question.Lines + AnswerTimeout}
}

// ProfileInput takes the answers to a ProfileQuery for a span, which was asked at began.
func (t *SurveyTarget) ProfileInput(answers []Answer, span time.Duration, began, now time.Time) timeuse.Input {
	in := timeuse.Input{Asked: began.Add(span), Answered: now}
	in.Subject = profile.Subject{
		Job: t.Job, Program: t.Program, Size: t.Size, Hosts: len(t.Agents), Time: now, IsWholeRun: span == 0,
	}
	for i, agent := range t.Agents {
		if answer, hasAnswered := answers[i].Message.(*msg.Profiled); hasAnswered && answer.Samples != nil {
			answer.Samples.Host = agent.Name
			in.Hosts = append(in.Hosts, answer.Samples)
		}
	}
	return in
}
