package survey

import (
	"errors"
	"testing"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A scene starts as a rank of MPI_THREAD_MULTIPLE whose thread 1 waits, beside the library's progress thread 2.
type scene struct {
	premises
	call, progress stack.Thread
}

func (s *scene) finalize(cleanedUp bool) { s.waiters, s.reading.CleanedUp = nil, cleanedUp }

// makeIdleWorker turns the library's thread into one of the program's, which sleeps in a pool.
func (s *scene) makeIdleWorker() {
	s.reading.InitThreads, s.othersSleep = nil, true
	s.progress.View = stack.View{IdleWorker: true}
}

func (s *scene) refuseStacks() {
	s.call.Err, s.progress.Err = errors.ErrUnsupported, errors.ErrUnsupported
}

func (s *scene) doubt() evidence.Doubt {
	if doubt := s.doubtOfRecord(); doubt != evidence.Unchecked {
		return doubt
	}
	return s.doubtOfStacks([]*stack.Thread{&s.call, &s.progress}[:1+len(s.otherThreads())])
}

func TestEveryPremiseNeedsEvidence(t *testing.T) {
	for _, c := range []struct {
		name   string
		want   evidence.Doubt
		change func(*scene)
	}{
		{"all is seen", "", func(*scene) {}},
		{"it polls", evidence.Polls, func(s *scene) { s.waiters[0].Polls = true }},
		{"it has had no CPU", evidence.Starved, func(s *scene) { s.hadChance = false }},
		{"it handles alarms", evidence.Alarm, func(s *scene) { s.catchesAlarm = true }},
		{"it has left the call", evidence.Unconfirmed, func(s *scene) { s.call.View.InRecordedCall = false }},
		{"its own code runs in the call", evidence.Unconfirmed, func(s *scene) { s.call.View.OnlyLibrary = false }},
		{"a further thread", evidence.Threads, func(s *scene) { s.threads = append(s.threads, 3) }},
		{"a thread that may not call", "", func(s *scene) {
			s.threads, s.reading.ThreadMultiple = append(s.threads, 3), false
		}},
		{"an idle worker", "", (*scene).makeIdleWorker},
		{"a worker that may wake by itself", evidence.Threads, func(s *scene) {
			s.makeIdleWorker()
			s.othersSleep = false
		}},
		{"a sleeping thread that is no worker", evidence.Threads, func(s *scene) {
			s.makeIdleWorker()
			s.progress.View.IdleWorker = false
		}},
		{"a worker with no stack", evidence.Threads, func(s *scene) {
			s.makeIdleWorker()
			s.refuseStacks()
		}},
		{"its threads are gone", evidence.Threads, func(s *scene) { s.threads = nil }},
		{"an init thread runs its code", evidence.Threads, func(s *scene) { s.progress.View.OnlyLibrary = false }},
		{"an init thread's stack is cut", "", func(s *scene) { s.progress.View.LibrarysThread = false }},
		{"cut, and of unknown origin", evidence.Threads, func(s *scene) {
			s.progress.View.LibrarysThread, s.reading.SingleThreaded = false, false
		}},
		{"whole, and of unknown origin", "", func(s *scene) { s.reading.SingleThreaded = false }},
		{"a handler may sleep", evidence.Unconfirmed, func(s *scene) { s.reading.Callbacks = true }},
		{"a handler does not run", "", func(s *scene) { s.reading.Callbacks, s.call.View.InWaitLoop = true, true }},
		{"no ptrace", "", (*scene).refuseStacks},
		{"no ptrace, and an error handler", evidence.Unconfirmed, func(s *scene) {
			s.refuseStacks()
			s.reading.Callbacks = true
		}},
		{"no ptrace, and a cancelled thread", evidence.Unconfirmed, func(s *scene) {
			s.refuseStacks()
			s.threads = []int{2}
		}},
		{"past the clean-up", "", func(s *scene) { s.finalize(true) }},
		{"in the clean-up", evidence.Unseen, func(s *scene) { s.finalize(false) }},
		{"past it, with no ptrace", evidence.Unseen, func(s *scene) {
			s.finalize(true)
			s.refuseStacks()
		}},
		{"past it, in its own code", evidence.Unconfirmed, func(s *scene) {
			s.finalize(true)
			s.call.View.OnlyLibrary = false
		}},
	} {
		s := &scene{premises: premises{
			reading: record.Reading{ThreadMultiple: true, SingleThreaded: true, InitThreads: []int{2}},
			waiters: []record.Waiter{{Tid: 1}}, threads: []int{1, 2}, hadChance: true,
		}}
		s.progress.Tid = 2
		s.call.View = stack.View{InRecordedCall: true, OnlyLibrary: true}
		s.progress.View = stack.View{OnlyLibrary: true, LibrarysThread: true}
		c.change(s)
		if got := s.doubt(); got != c.want {
			t.Errorf("%s: the doubt is %q, not %q", c.name, got, c.want)
		}
	}
}

func TestStacksThatWereNotTakenLiftNoDoubt(t *testing.T) {
	if (premises{waiters: []record.Waiter{{Tid: 1}}, hadChance: true}).doubtOfStacks(nil) == "" {
		t.Error("there is no doubt")
	}
}
