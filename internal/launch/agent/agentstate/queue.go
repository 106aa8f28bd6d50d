package agentstate

import (
	"fmt"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file holds the queue through which all parts of the state machine emit their effects.

// A queue collects the effects of one Step.
type queue struct {
	effects []Effect
	closed  bool // the agent has sent its last message
}

func (q *queue) add(e Effect) { q.effects = append(q.effects, e) }

// take empties the queue, and returns what it held.
func (q *queue) take() []Effect {
	effects := q.effects
	q.effects = nil
	return effects
}

func (q *queue) after(delay time.Duration, e Event) { q.add(After{Delay: delay, Event: e}) }

// send queues a message for the launcher, unless the last one has been sent.
func (q *queue) send(m msg.Message) {
	if !q.closed {
		q.add(Send{Message: m})
	}
}

// sendLast queues the agent's last message.
func (q *queue) sendLast(m msg.Message) {
	q.send(m)
	q.closed = true
}

// notice queues a remark for the user.
func (q *queue) notice(format string, args ...any) {
	q.send(&msg.Notice{Text: fmt.Sprintf(format, args...)})
}

// log queues a text of an MPI library's, which is a message too.
func (q *queue) log(text string) {
	if !q.closed {
		q.add(Log{Text: text})
	}
}
