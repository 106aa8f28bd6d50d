package survey

import (
	"cmp"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file judges, from one observation to the next, whether a rank stands still. It reads no file and no clock.

// blockedAfterTicks is the number of idle ticks after which a rank is taken to be blocked.
const blockedAfterTicks = int(evidence.BlockedAfter / TickEvery)

// A stall is what the ticks have seen of a recorded rank since its last progress.
type stall struct {
	waiters    []record.Waiter
	hasWaiters bool // waiters has been read, though it may be empty

	isSelfReported bool // the rank is one of the Go package, which has no waiters

	// idleTicks counts the ticks at which the rank had the chance to go on, and did not. Time alone would not show that
	// a rank is blocked, since on an overloaded host it may not have run at all.
	idleTicks int
	reported  bool // Tick has reported the rank as blocked

	cpu         time.Duration // of the first waiter's thread, at the last tick
	polls       uint64        // the page's count of polls, when it was last seen to rise
	pollCPU     time.Duration // the value of cpu then
	lastPolling time.Time     // when the rank was last seen to do little but poll
	transferred int64         // the bytes that the process had read and written, at the last tick
}

func (s *stall) isBlocked() bool { return s.idleTicks >= blockedAfterTicks }

// restart begins the count of idle ticks again.
func (s *stall) restart() {
	s.idleTicks = 0
	s.reported = false
}

// noteThread takes the state of the waiting thread, as ps shows it, and the CPU time that the thread has used. A tick
// is idle if the thread sleeps, or has run since the last. A thread that is stopped or held in the kernel could not
// have gone on, so the count starts again.
func (s *stall) noteThread(state byte, cpu time.Duration) {
	switch state {
	case 'T', 't', 'D':
		s.restart()
	case 'R':
		if cpu > s.cpu && s.cpu > 0 {
			s.idleTicks++
		}
	case 'S':
		s.idleTicks++
	}
	s.cpu = cpu
}

// noteConfirmations takes how often a rank of the Go package has polled and found its own report still true. One that
// has not done so since the last tick may have a message that it has had no time to look at.
func (s *stall) noteConfirmations(polls uint64) {
	if polls == s.polls {
		s.restart()
	} else {
		s.idleTicks++
	}
	s.polls = polls
}

// notePolls tells a loop that only polls from one that computes between its polls. The first sleeps, or uses little CPU
// time for each poll. polls is the page's count.
func (s *stall) notePolls(polls uint64, state byte, cpu time.Duration, now time.Time) {
	const maxCPUPerPoll = 50 * time.Microsecond
	newPolls := polls - s.polls
	if newPolls == 0 {
		return
	}
	if s.pollCPU > 0 && (state == 'S' || cpu-s.pollCPU < time.Duration(newPolls)*maxCPUPerPoll) {
		s.lastPolling = now
	}
	s.polls = polls
	s.pollCPU = cpu
}

// noteTransfer takes the bytes that the process has read and written so far, and reports whether they have risen by
// enough to count as progress.
func (s *stall) noteTransfer(total int64) bool {
	const minPerTick = 64 << 10
	before := s.transferred
	s.transferred = total
	if before == 0 || total-before < minPerTick {
		return false
	}
	s.restart()
	return true
}

// A sample is the last stack that was taken of a rank.
type sample struct {
	view  stack.View
	steps uint64 // of the rank's page at the time

	// A rank with no record has no steps. Changes of its stack's mark stand in for them.
	mark    uint64
	hasMark bool
	since   time.Time // when the mark was first seen, or else when a stack was first asked for
	moves   uint64    // how often it has changed
}

// noteMark takes a new stack of a rank with no record. v is zero if none could be taken. A stack that breaks off before
// it reaches the program's code does not show whether the rank has moved.
func (s *sample) noteMark(v stack.View, now time.Time) {
	switch {
	case !v.Complete && v.Mark == 0 && v.Location == evidence.Frame{}:
		s.since = cmp.Or(s.since, now) // A rank whose stack can never be taken counts as still from the first attempt.
		return
	case !s.hasMark:
	case s.mark != v.Mark:
		s.moves++
	default:
		return
	}
	s.mark = v.Mark
	s.hasMark = true
	s.since = now
}

// stillFor returns how long a rank with no record has been seen to stay in one call.
func (s *sample) stillFor(now time.Time) time.Duration {
	if s.since.IsZero() {
		return 0
	}
	return now.Sub(s.since)
}
