package agentstate

import "github.com/rankrun/rankrun/internal/link/msg"

// This file passes the launcher's questions to the driver, which answers them in its own questions.go.
// A new kind of question needs no change here.

// questions counts the surveys that are under way. A survey is the one question that the shutdown waits for,
// because it may be the last look at ranks that are about to be killed.
type questions struct {
	out     *queue
	surveys int
}

// ask has a question answered. An agent that is stopping begins no survey.
func (q *questions) ask(question msg.Question, stages Stages, stopping bool) {
	if isSurvey(question) {
		if stopping {
			return
		}
		q.surveys++
	}
	q.out.add(Answer{Question: question, Stages: stages})
}

func (q *questions) answered(e Answered) {
	if isSurvey(e.Question) {
		q.surveys--
	}
	if e.Answer != nil {
		q.out.send(e.Answer)
	}
}

func (q *questions) noSurveys() bool { return q.surveys == 0 }

// isSurvey counts the job's last profile as one, and the lookup of places.
func isSurvey(question msg.Question) bool {
	switch q := question.(type) {
	case *msg.Profile:
		return q.IsLast
	case *msg.Survey, *msg.Locate:
		return true
	}
	return false
}
