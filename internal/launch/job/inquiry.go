package job

import (
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// answerPatience is how long hosts get to answer a question.
const answerPatience = 15 * time.Second

// until cuts a wait short at a deadline, unless that is zero.
func until(deadline time.Time, patience time.Duration) time.Duration {
	if deadline.IsZero() {
		return patience
	}
	return min(patience, time.Until(deadline))
}

// An inquiry is a question that has gone to hosts.
type inquiry struct {
	awaited map[*host]bool
	answers []answer
	done    chan struct{}
}

type answer struct {
	host *host
	at   time.Time
	msg.Message
}

// inquiries are those under way, by id.
type inquiries struct {
	open   map[int]*inquiry
	lastID int
}

// inquire sends the question that ask makes from an id to all hosts that pass test.
func (j *job) inquire(test func(*host) bool, patience time.Duration, ask func(id int) msg.Message) *inquiry {
	q, id := j.openInquiry(slices.DeleteFunc(slices.Clone(j.hosts), func(h *host) bool { return !test(h) }), patience)
	var numbers []int
	for h := range q.awaited {
		numbers = append(numbers, h.number)
	}
	slices.Sort(numbers)
	j.hub.Send(ask(id), numbers...)
	return q
}

// openInquiry awaits those of hosts that can answer.
func (j *job) openInquiry(hosts []*host, patience time.Duration) (q *inquiry, id int) {
	j.lastID++
	q, id = &inquiry{awaited: map[*host]bool{}, done: make(chan struct{})}, j.lastID
	for _, h := range hosts {
		if h.welcomed && !h.over {
			q.awaited[h] = true
		}
	}
	if j.open[id] = q; len(q.awaited) == 0 {
		j.conclude(id)
	}
	j.after(patience, func() { j.conclude(id) })
	return q, id
}

func (j *job) conclude(id int) {
	if q := j.open[id]; q != nil {
		delete(j.open, id)
		close(q.done)
	}
}

// answered takes nil from a host that will never answer.
func (j *job) answered(h *host, id int, m msg.Message) {
	if q := j.open[id]; q != nil && q.awaited[h] {
		if delete(q.awaited, h); m != nil {
			q.answers = append(q.answers, answer{h, time.Now(), m})
		}
		if len(q.awaited) == 0 {
			j.conclude(id)
		}
	}
}

// within runs task on the job's goroutine, and waits for that. It reports false if the job is over.
func (j *job) within(task func()) bool {
	done := make(chan struct{})
	select {
	case j.tasks <- func() { task(); close(done) }:
	case <-j.over:
	}
	select {
	case <-done:
		return true
	case <-j.over:
		return false
	}
}

func (j *job) await(q *inquiry) bool {
	select {
	case <-q.done:
		return true
	case <-j.over:
		return false
	}
}

// ask sends each of hosts its own question, if any. It returns their answers, with nil for none.
func (j *job) ask(hosts []*host, patience time.Duration, question func(i, id int) msg.Message) []answer {
	answers := make([]answer, len(hosts))
	var q *inquiry
	if !j.within(func() {
		var id int
		q, id = j.openInquiry(hosts, patience)
		for i, h := range hosts {
			if m := question(i, id); m == nil {
				j.answered(h, id, nil)
			} else if q.awaited[h] {
				j.hub.Send(m, h.number)
			}
		}
	}) || !j.await(q) {
		return answers
	}
	byHost := map[*host]answer{}
	for _, a := range q.answers {
		byHost[a.host] = a
	}
	for i, h := range hosts {
		answers[i] = byHost[h]
	}
	return answers
}
