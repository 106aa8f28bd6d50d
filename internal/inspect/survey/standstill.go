package survey

import (
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file judges, from one observation to the next, whether a rank stays in one wait outside MPI. It reads no file
// and no clock: outside.go makes the observations.

// An outsideWait is a wait outside MPI, as it was seen at one moment. Two that are equal may be the same wait.
type outsideWait struct {
	activity evidence.Activity // empty if the rank is in none
	tid      int
	mark     uint64 // of the thread's stack; 0 for a wait that is known from /proc alone
	isAsleep bool   // the thread sleeps until the wait ends, so any wake-up is progress
}

// A standstill is what the surveys have seen of a rank's latest wait outside MPI.
type standstill struct {
	outsideWait
	since   time.Time // when that wait was first seen
	seenAt  time.Time // when it was last seen
	movedAt time.Time // when the rank was last seen to have left a wait only a moment before
	moves   uint64    // how often that has been seen

	// These are from the end of the last survey, since taking a stack wakes the thread.
	sleeps uint64
	work   work
}

// A work is what all threads of a process have done so far.
type work struct {
	cpu   time.Duration
	bytes int64 // read and written
}

// note takes the wait that the rank is in now, if any.
func (s *standstill) note(wait outsideWait, now time.Time) {
	if wait != s.outsideWait {
		s.end(now)
		s.outsideWait = wait
	}
	s.seenAt = now
}

// noteCounts takes how often the waiting thread has gone to sleep, and the work of its whole process. Libraries'
// own threads use a little time even in a job that hangs. The threads of gloo may spin while a rank waits in it.
func (s *standstill) noteCounts(sleeps uint64, done work, now time.Time) {
	const idleShare, clockTicks = 100, 20 * time.Millisecond
	hasWorked := done.cpu-s.work.cpu > now.Sub(s.seenAt)/idleShare+clockTicks || done.bytes != s.work.bytes
	if s.isAsleep && (sleeps != s.sleeps || hasWorked && !s.activity.IsInLibrary()) {
		s.end(now)
	}
}

// end notes that the wait has ended since it was last seen. If that was long ago, the next wait may be the one that
// hangs, so only a recent end counts as a move.
func (s *standstill) end(now time.Time) {
	if s.activity != "" && now.Sub(s.seenAt) < evidence.BlockedAfter {
		s.movedAt = now
		s.moves++
	}
	s.since = now
}

func (s *standstill) hasJustMoved(now time.Time) bool {
	return s.moves > 0 && now.Sub(s.movedAt) < evidence.BlockedAfter
}

// judgeStandstill comes after judgeMotion. s must have been noted in this survey.
func (a *assessment) judgeStandstill(s standstill, now time.Time) {
	switch watched := now.Sub(s.since); {
	case s.activity == "" || a.Moving:
	case s.hasJustMoved(now) && s.activity.IsInLibrary():
		// Communication through another library is progress, as that through MPI is. Work on a GPU is only work.
		a.Moving = s.activity.MayAwaitRanks() && s.activity != evidence.OnGPUWithNCCL
		a.Activity = evidence.Computing
		a.Resource = evidence.Resource{}
	case s.hasJustMoved(now):
	case watched < evidence.BlockedAfter:
		a.Standstill = evidence.Brief
	default:
		a.Standstill = evidence.Lasting
		a.Still = min(a.Still, watched)
	}
}
