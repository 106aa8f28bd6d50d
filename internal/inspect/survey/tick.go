package survey

import (
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds the cheap, periodic check of whether ranks make progress. stall.go judges what it reads.

// TickEvery is how often Tick must be called.
const TickEvery = evidence.BlockedAfter / 4

// Tick reads the counters of all pages, and returns what is new since the last Tick.
func (w *Watch) Tick(now time.Time) (activity msg.Activity) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// After a long gap the whole job may have been suspended, and its ranks must be given time to go on.
	isLate := now.Sub(w.lastTick) > 4*TickEvery
	w.lastTick = now
	for _, r := range w.ranks {
		switch {
		case r.page != nil && r.noticeProgress(now):
			activity.Moving = true
		case r.page == nil || r.counters.Stop != record.NotStopped:
			isUnseen := r.stage == jobinfo.InMPI || r.stage == jobinfo.BeforeInit && r.checkLibraries(now)
			activity.Unrecorded = activity.Unrecorded || isUnseen && !r.ended
		case w.tracing.isStopping.Load():
			// A survey may have stopped the rank, so its state says nothing now.
		default:
			if isLate {
				r.stall.restart()
			}
			if r.observeStall(now) {
				activity.Moving = true
			} else if r.stall.isBlocked() && !r.stall.reported {
				activity.Blocked = true
				r.stall.reported = true
			}
			r.remember(now)
		}
		isOutsideMPI := r.counters.Stage == evidence.Running && r.stall.hasWaiters && len(r.stall.waiters) == 0
		activity.Unrecorded = activity.Unrecorded || isOutsideMPI && r.checkLibraries(now)
	}
	return activity
}

// noticeProgress reads the rank's counters, and reports whether they show progress. The first reading always does.
func (r *watchedRank) noticeProgress(now time.Time) bool {
	before := r.counters
	r.counters = r.page.Counters()
	if r.counters.Steps == before.Steps && before.Stage != "" {
		return false
	}
	r.lastProgress = now
	if r.counters.Stage == evidence.Running {
		r.lastRunning = now
	}
	r.stall = stall{polls: r.counters.Polls}
	// The map is read early, so that the rank's calls can be located in the source even after it has been killed.
	if r.code.IsEmpty() && r.counters.Stage == evidence.Running {
		r.code = stack.ReadMap(r.page.Pid)
	}
	return true
}

// checkLibraries reports whether a rank that makes no MPI call may be waiting in another library, where only its stack
// shows whether it makes progress. It reads the rank's map at intervals that double, up to a limit.
func (r *watchedRank) checkLibraries(now time.Time) bool {
	const maxInterval = 16 * evidence.BlockedAfter
	still := now.Sub(r.lastProgress)
	if r.ended || r.pid == 0 || still < evidence.BlockedAfter {
		return false
	}
	if !r.mayWaitElsewhere && now.After(r.nextLibraryCheck) {
		r.mayWaitElsewhere = stack.ReadMap(ProgramOf(r.pid)).MayWaitElsewhere()
		r.nextLibraryCheck = now.Add(min(still, maxInterval))
	}
	return r.mayWaitElsewhere
}

// observeStall reads the state of a rank whose page shows no progress. It reports whether the rank makes progress after
// all, by moving data in a call of MPI-IO.
func (r *watchedRank) observeStall(now time.Time) bool {
	s := &r.stall
	if !s.hasWaiters {
		s.isSelfReported = r.page.IsSelfReported()
	}
	if s.isSelfReported && r.counters.Stage == evidence.Running {
		s.hasWaiters = true
		s.noteConfirmations(r.counters.Polls)
		return false
	}
	if !s.hasWaiters || r.counters.Polls != s.polls {
		s.waiters = r.page.Waiters()
		s.hasWaiters = true
	}
	if len(s.waiters) == 0 {
		// A rank that is in no call is computing, unless it is in MPI_Finalize or past it.
		if r.counters.Stage != evidence.Running {
			s.idleTicks++
		}
		return false
	}
	waiter := s.waiters[0]
	tid := r.threadOf(waiter)
	task := proc.TaskOf(r.page.Pid, tid)
	cpu := max(task.CPU, proc.FineCPU(r.page.Pid, tid))
	s.noteThread(task.State, cpu)
	s.notePolls(r.counters.Polls, task.State, cpu, now)
	if !waiter.FileIO {
		return false
	}
	total, known := proc.Transferred(r.page.Pid)
	if !known || !s.noteTransfer(total) {
		return false
	}
	r.lastProgress = now
	return true
}

// threadOf returns a waiter's thread. If that has ended, it returns the process's first.
func (r *watchedRank) threadOf(waiter record.Waiter) int {
	if waiter.Tid != r.page.Pid && !proc.TaskOf(r.page.Pid, waiter.Tid).Alive() {
		return r.page.Pid
	}
	return waiter.Tid
}
