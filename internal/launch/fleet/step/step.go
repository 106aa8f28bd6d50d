// Package step holds what the launcher's state machines have in common: events, effects, and the queue in which one
// step collects its effects.
//
// A driver passes one Event at a time to a StateMachine, together with the time. The StateMachine changes its state and
// returns the Effects that the driver is to carry out, in order. An effect that has a result comes back as a further
// event.
// A StateMachine therefore never blocks, and a test can run it with no process, file or clock.
package step

import (
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// A StateMachine is a state machine that does no I/O.
type StateMachine interface {
	Step(now time.Time, e Event) []Effect
}

// An Event is something that has happened.
type Event interface{ event() }

// IsEvent makes the type that embeds it an Event.
type IsEvent struct{}

func (IsEvent) event() {}

// An Effect is something that the driver is to do.
type Effect interface{ effect() }

// IsEffect makes the type that embeds it an Effect.
type IsEffect struct{}

func (IsEffect) effect() {}

// SetTimer has Event delivered once After has passed. A timer cannot be cancelled, so the handler of its event must
// check that there is still something to do.
type SetTimer struct {
	IsEffect
	After time.Duration
	Event Event
}

// Send queues a message for some hosts.
type Send struct {
	IsEffect
	Message msg.Message
	Hosts   []int
}

// Broadcast queues a message for all hosts.
type Broadcast struct {
	IsEffect
	Message msg.Message
}

// Print queues whole lines for stderr.
type Print struct {
	IsEffect
	Text string
}

// A Queue collects the effects of one step. All parts of a state machine share one.
type Queue struct {
	Now     time.Time // when the step's event was taken
	effects []Effect
}

// Add appends an effect. What it refers to must not be changed afterwards.
func (q *Queue) Add(e Effect) { q.effects = append(q.effects, e) }

// After adds a SetTimer.
func (q *Queue) After(d time.Duration, e Event) { q.Add(SetTimer{After: d, Event: e}) }

// Send adds a Send, unless there is no host.
func (q *Queue) Send(m msg.Message, hosts ...int) {
	if len(hosts) > 0 {
		q.Add(Send{Message: m, Hosts: hosts})
	}
}

// Broadcast adds a Broadcast.
func (q *Queue) Broadcast(m msg.Message) { q.Add(Broadcast{Message: m}) }

// Since returns the time from t to Now.
func (q *Queue) Since(t time.Time) time.Duration { return q.Now.Sub(t) }

// Take returns the effects, and empties the queue.
func (q *Queue) Take() []Effect {
	effects := q.effects
	q.effects = nil
	return effects
}
