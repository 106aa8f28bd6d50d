package fleetstate

import (
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file matches the agents' answers with the questions that were put to them. It knows no particular question.

// AnswerTimeout is how long hosts usually get to answer.
const AnswerTimeout = 15 * time.Second

// A Query puts a question to each of some hosts. The StateMachine sets the questions' IDs.
type Query struct {
	Hosts   []int
	Same    msg.Question   // for all hosts; it crosses each link only once
	Each    []msg.Question // if Same is nil: one for each of Hosts, or nil for a host that is not to be asked
	Timeout time.Duration
}

// An Answer is one host's part in the result of a Query.
type Answer struct {
	Message  msg.Answer // nil if the host was not asked, has ended, or has not answered in time
	At       time.Time  // when Message came
	TimedOut bool
}

// Questions holds the queries that are under way.
type Questions struct {
	queue  *step.Queue
	roster *Roster
	open   map[int]*openQuery // by ID
	lastID int
}

type openQuery struct {
	awaited map[int]int // by host: the index of its answer
	answers []Answer
	done    func([]Answer)
}

type queryTimedOut struct {
	step.IsEvent
	id int
}

func newQuestions(queue *step.Queue) *Questions {
	return &Questions{queue: queue, open: map[int]*openQuery{}}
}

// Ask sends the questions of a query. It calls done exactly once, in this step or a later one, with an Answer for each
// of query.Hosts.
func (q *Questions) Ask(query Query, done func([]Answer)) {
	q.lastID++
	id := q.lastID
	open := &openQuery{awaited: map[int]int{}, answers: make([]Answer, len(query.Hosts)), done: done}
	for i, host := range query.Hosts {
		if !q.roster.Hosts[host].hasAgent() || query.Same == nil && query.Each[i] == nil {
			continue
		}
		open.awaited[host] = i
		if query.Same == nil {
			query.Each[i].Asking().ID = id
			q.queue.Send(query.Each[i], host)
		}
	}
	if len(open.awaited) == 0 {
		done(open.answers)
		return
	}
	if query.Same != nil {
		query.Same.Asking().ID = id
		q.queue.Send(query.Same, slices.Sorted(maps.Keys(open.awaited))...)
	}
	q.open[id] = open
	q.queue.After(query.Timeout, queryTimedOut{id: id})
}

func (q *Questions) receive(h *Host, m msg.Answer) {
	q.record(m.Answering().ID, h.Number, Answer{Message: m, At: q.queue.Now})
}

// hostEnded stops waiting for a host's answers.
func (q *Questions) hostEnded(h *Host) {
	for _, id := range slices.Sorted(maps.Keys(q.open)) {
		q.record(id, h.Number, Answer{})
	}
}

func (q *Questions) timeOut(id int) {
	if open := q.open[id]; open != nil {
		for host := range open.awaited {
			q.record(id, host, Answer{TimedOut: true})
		}
	}
}

// record enters a host's answer, if that is awaited, and completes the query after the last.
func (q *Questions) record(id, host int, answer Answer) {
	open := q.open[id]
	if open == nil {
		return
	}
	index, isAwaited := open.awaited[host]
	if !isAwaited {
		return
	}
	open.answers[index] = answer
	delete(open.awaited, host)
	if len(open.awaited) == 0 {
		delete(q.open, id)
		open.done(open.answers)
	}
}

// Shorten returns timeout, or the time from now to the deadline if that is less. A zero deadline is none.
func Shorten(timeout time.Duration, now, deadline time.Time) time.Duration {
	if deadline.IsZero() {
		return timeout
	}
	return min(timeout, deadline.Sub(now))
}
