package survey

import (
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file observes the ranks that wait outside MPI: in another library, for a lock, or for I/O. standstill.go judges
// whether they stay in one such wait.

// checkStandstill finds out whether the thread that was last seen asleep has woken since. It must come before any stop.
func (r *surveyedRank) checkStandstill() {
	if s := &r.watched.standstill; s.isAsleep && !r.ended {
		sleeps, _ := proc.Sleeps(r.program, s.tid) // A thread that has ended reads as 0, which counts as a change.
		s.noteCounts(sleeps, workOf(r.program), time.Now())
	}
}

func workOf(pid int) work {
	bytes, _ := proc.Transferred(pid) // Where that is not known, it is always 0.
	return work{cpu: proc.CPUOf(pid), bytes: bytes}
}

// waitOfStack returns the wait in another library that a thread's stack shows, if any.
func (r *surveyedRank) waitOfStack(t *stack.Thread) outsideWait {
	other := t.View.OtherWait
	if other.Activity == "" {
		return outsideWait{}
	}
	// The other libraries poll, or sleep for a moment at a time, so that their wake-ups say nothing.
	if other.Activity == evidence.InGloo {
		return outsideWait{activity: other.Activity, tid: t.Tid, isAsleep: true}
	}
	return outsideWait{activity: other.Activity, tid: t.Tid, mark: other.Mark}
}

// watchOtherWaits takes a series of stacks of the threads that are in another library. A healthy job may spend nearly
// all its time at one such call, and is told from a stuck one only by its variables or by a stack outside the call.
func watchOtherWaits(sampler *stack.Sampler, ranks []*surveyedRank) {
	const maxSamples, pause, maxTime = 32, 3 * time.Millisecond, time.Second
	for _, r := range ranks {
		if chosen, ok := r.chooseStack(); ok && !r.isInCall() {
			r.hasStackOfWait = chosen.View.OtherWait.Activity != "" || r.watched.standstill.activity.IsInLibrary()
			if r.hasStackOfWait {
				r.watched.standstill.note(r.waitOfStack(chosen), time.Now())
			}
		}
	}
	needsSample := func(r *surveyedRank) bool {
		s := &r.watched.standstill
		return r.hasStackOfWait && s.activity != "" && !s.isAsleep && !s.hasJustMoved(time.Now())
	}
	for i, began := 0, time.Now(); i < maxSamples && time.Since(began) < maxTime; i++ {
		if ranks = those(ranks, needsSample); len(ranks) == 0 {
			return
		}
		time.Sleep(pause)
		processes := make([]*stack.Process, len(ranks))
		for i, r := range ranks {
			processes[i] = stack.NewProcess(r.program, r.watched.code, stack.Request{Tid: r.watched.standstill.tid})
		}
		sampler.Sample(processes)
		for i, r := range ranks {
			r.noteResample(processes[i].Threads[0])
		}
	}
}

// noteResample keeps the activity of a thread that has been caught outside its call, so that it counts as moving in
// that library.
func (r *surveyedRank) noteResample(t *stack.Thread) {
	s := &r.watched.standstill
	if wait := r.waitOfStack(t); t.Err == nil && wait.activity != "" {
		s.note(wait, time.Now())
	} else if t.Err == nil && t.View.Complete {
		s.end(time.Now())
	}
}

// concludeStandstill comes after all stops. A wait in another library is judged only by a survey that has stacks.
func (r *surveyedRank) concludeStandstill(now time.Time) {
	s := &r.watched.standstill
	isInLibrary := s.activity.IsInLibrary() && !r.Moving && !r.isInCall()
	if !isInLibrary {
		s.note(r.waitOfProc(), now)
	}
	if s.isAsleep {
		s.sleeps, _ = proc.Sleeps(r.program, s.tid)
		s.work = workOf(r.program)
		s.seenAt = now
		if proc.TaskOf(r.program, s.tid).State == 'R' { // It is still on its way back to sleep.
			s.sleeps++
		}
	}
	if !isInLibrary || r.hasStackOfWait {
		r.judgeStandstill(*s, now)
	}
}

// waitOfProc returns the first thread's wait for a lock or for I/O, unless something else of the rank's may end it in
// time: a timeout of any thread's, or a child process.
func (r *surveyedRank) waitOfProc() outsideWait {
	isBlocked := r.Activity == evidence.OnLock || r.Activity == evidence.InIO
	if !isBlocked || r.ended || r.Moving || r.Stage != evidence.Running || len(r.Waits) > 0 || r.isSelfReported() {
		return outsideWait{}
	}
	isTimed := func(tid int) bool {
		call, _ := proc.BlockedIn(r.program, tid)
		// Without the recorder, the MPI library's threads are not known. They use timeouts even in a job that hangs.
		if r.watched.page == nil && tid != r.program {
			return call.IsSleep()
		}
		return call.IsTimed() && !r.premises.isInitThread(tid)
	}
	activity := activityOf(r.program, r.program)
	_, isKnown := proc.BlockedIn(r.program, r.program)
	isBlocked = isKnown && (activity == evidence.OnLock || activity == evidence.InIO)
	if !isBlocked || len(proc.AllChildren(r.program)) > 0 || slices.ContainsFunc(proc.Threads(r.program), isTimed) {
		return outsideWait{}
	}
	return outsideWait{activity: activity, tid: r.program, isAsleep: true}
}
