package survey

import (
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file remembers what a rank does while it stands still. A scheduler ends a job by signalling all its processes at
// once, so by the time of the last survey the signal has woken the ranks or killed them. Nothing here stops a rank.

// An earlierState is a rank as the last tick of its latest standstill has seen it.
type earlierState struct {
	page         *record.Page // a copy; nil if none could be made
	counters     record.Counters
	stall        stall
	lastProgress time.Time
	seenAt       time.Time

	// These are set only for a rank that was in no MPI call.
	activity evidence.Activity
	blocked  proc.SystemCall // the zero value if it was running
	resource evidence.Resource
	stack    stack.PastStack // only if it was blocked
}

// remember is called at each tick at which a recorded rank has made no progress.
func (r *watchedRank) remember(now time.Time) {
	if r.ended || now.Sub(r.lastProgress) < evidence.BlockedAfter {
		return
	}
	e := &r.earlier
	if e.lastProgress != r.lastProgress {
		*e = earlierState{page: r.page.Copy(r.counters), counters: r.counters, lastProgress: r.lastProgress}
	}
	e.stall = r.stall
	e.seenAt = now
	if len(r.stall.waiters) > 0 || r.stall.isSelfReported || r.counters.Stage != evidence.Running {
		return
	}
	pid := r.page.Pid
	e.activity = activityOf(pid, pid)
	if blocked, _ := proc.BlockedIn(pid, pid); blocked != e.blocked {
		e.blocked = blocked
		e.resource = resourceOf(pid, pid)
		e.stack = stack.CopyBlocked(pid, blocked)
	}
}

// recall puts a copy of a rank back into its earlier state, if the rank has left that only a moment ago. It reports
// whether it did. The rank then counts as killed, since its process no longer shows what its page says.
func (r *watchedRank) recall(now time.Time) bool {
	e := r.earlier
	if e.page == nil || now.Sub(e.seenAt) > evidence.BlockedAfter {
		return false
	}
	blocked, _ := proc.BlockedIn(e.page.Pid, e.page.Pid)
	hasWoken := e.blocked.PC != 0 && (blocked.PC != e.blocked.PC || blocked.SP != e.blocked.SP)
	if !r.ended && r.counters.Steps == e.counters.Steps && !hasWoken {
		return false
	}
	r.page, r.counters, r.stall, r.lastProgress = e.page, e.counters, e.stall, e.lastProgress
	r.ended, r.killed = true, true
	return true
}

// applyEarlierState adds what a recalled rank did outside MPI.
func (r *surveyedRank) applyEarlierState() {
	e, callers := r.watched.earlier, r.earlierCallers
	if !r.isRecalled || r.Activity != evidence.Busy || e.activity == "" {
		return
	}
	r.Activity = e.activity
	r.Resource = e.resource
	if len(callers) > 0 && r.Stack == nil {
		r.Stack = callers
		r.Location = stack.LocationAmong(callers)
	}
}
