package survey

import (
	"errors"
	"testing"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A sighting starts as a rank of MPI_THREAD_MULTIPLE whose thread 1 waits, beside the library's thread 2.
type sighting struct {
	premises
	call, helper stack.Thread
}

func (s *sighting) finalize(cleanedUp bool) { s.waiters, s.reading.CleanedUp = nil, cleanedUp }

func (s *sighting) refuseStacks() {
	s.call.Err, s.helper.Err = errors.ErrUnsupported, errors.ErrUnsupported
}

func (s *sighting) doubt() evidence.Doubt {
	if doubt := s.doubtOfRecord(); doubt != evidence.Unchecked {
		return doubt
	}
	return s.doubtOfStacks([]*stack.Thread{&s.call, &s.helper}[:1+len(s.unaccounted())])
}

func TestEveryPremiseNeedsEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*sighting)
		want   evidence.Doubt
	}{
		"all is seen":                       {func(*sighting) {}, ""},
		"it polls":                          {func(s *sighting) { s.waiters[0].Polls = true }, evidence.Polls},
		"it has had no CPU":                 {func(s *sighting) { s.watched = false }, evidence.Starved},
		"it handles alarms":                 {func(s *sighting) { s.alarm = true }, evidence.Alarm},
		"it has left the call":              {func(s *sighting) { s.call.View.InRecordedCall = false }, evidence.Unconfirmed},
		"its own code runs in the call":     {func(s *sighting) { s.call.View.OnlyLibrary = false }, evidence.Unconfirmed},
		"a further thread":                  {func(s *sighting) { s.threads = append(s.threads, 3) }, evidence.Threads},
		"a thread that may not call":        {func(s *sighting) { s.threads, s.reading.ThreadMultiple = append(s.threads, 3), false }, ""},
		"its threads are gone":              {func(s *sighting) { s.threads = nil }, evidence.Threads},
		"a helper runs its code":            {func(s *sighting) { s.helper.View.OnlyLibrary = false }, evidence.Threads},
		"a helper's stack is cut":           {func(s *sighting) { s.helper.View.LibrarysThread = false }, ""},
		"cut, and of unknown origin":        {func(s *sighting) { s.helper.View.LibrarysThread, s.reading.SingleThreaded = false, false }, evidence.Threads},
		"whole, and of unknown origin":      {func(s *sighting) { s.reading.SingleThreaded = false }, ""},
		"a handler may sleep":               {func(s *sighting) { s.reading.Callbacks = true }, evidence.Unconfirmed},
		"a handler does not run":            {func(s *sighting) { s.reading.Callbacks, s.call.View.InWaitLoop = true, true }, ""},
		"no ptrace":                         {(*sighting).refuseStacks, ""},
		"no ptrace, and an error handler":   {func(s *sighting) { s.refuseStacks(); s.reading.Callbacks = true }, evidence.Unconfirmed},
		"no ptrace, and a cancelled thread": {func(s *sighting) { s.refuseStacks(); s.threads = []int{2} }, evidence.Unconfirmed},
		"past the clean-up":                 {func(s *sighting) { s.finalize(true) }, ""},
		"in the clean-up":                   {func(s *sighting) { s.finalize(false) }, evidence.Unseen},
		"past it, with no ptrace":           {func(s *sighting) { s.finalize(true); s.refuseStacks() }, evidence.Unseen},
		"past it, in its own code":          {func(s *sighting) { s.finalize(true); s.call.View.OnlyLibrary = false }, evidence.Unconfirmed},
	} {
		s := &sighting{premises: premises{
			reading: record.Reading{ThreadMultiple: true, SingleThreaded: true, InitThreads: []int{2}},
			waiters: []record.Waiter{{Tid: 1}}, threads: []int{1, 2}, watched: true,
		}}
		s.call.View = stack.View{InRecordedCall: true, OnlyLibrary: true}
		s.helper.View = stack.View{OnlyLibrary: true, LibrarysThread: true}
		c.change(s)
		if got := s.doubt(); got != c.want {
			t.Errorf("%s: the doubt is %q, not %q", name, got, c.want)
		}
	}
}

func TestStacksThatWereNotTakenLiftNoDoubt(t *testing.T) {
	if (premises{waiters: []record.Waiter{{Tid: 1}}, watched: true}).doubtOfStacks(nil) == "" {
		t.Error("there is no doubt")
	}
}
