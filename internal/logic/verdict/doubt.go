package verdict

import (
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds the reasons why a rank that seems blocked might go on, which keep a verdict from being proven.

// A Doubt is why a Deadlock or a Mismatch is not proven.
type Doubt struct {
	Reason DoubtReason
	Ranks  idset.Set // nil with WatchedTooBriefly and the reasons after it, which concern the whole job
}

// A DoubtReason is a kind of Doubt.
type DoubtReason int

// The reasons. If several apply, the first is given.
const (
	MayStopPolling DoubtReason = iota + 1
	HasOtherThreads
	MayBeInCleanUp // in a function of the program's that MPI_Finalize calls
	HasAlarmHandler
	NotSeenInLibrary
	DataInTransit
	StackNotTaken
	MayBeSlow // its call can end without the other ranks, and something else may be holding it up
	HasOtherGoroutines
	WatchedTooBriefly
	LibraryMayMatch // a library may match collectives that MPI forbids it to
	LockNotOnRecord
)

// isInDoubt reports whether rank n may go on although it seems to be blocked. A rank that has stood still for less
// time than the survey took may have been in another state when the first host was surveyed.
func (r *Result) isInDoubt(n int32) bool {
	rank := r.Ranks[n]
	return rank.Doubt != "" || rank.Still < r.Took || rank.Network == evidence.NetworkBusy || r.waits.mayBeSlow[n]
}

// findDoubt returns the first reason that applies to a stuck rank, or to any rank if none has been found stuck.
func (r *Result) findDoubt() *Doubt {
	for reason := MayStopPolling; reason < WatchedTooBriefly; reason++ {
		ranks := r.nodesWhere(func(n int32, _ Rank) bool {
			return (r.stuck == nil || r.stuck[n]) && r.hasDoubt(n, reason)
		})
		if len(ranks) > 0 {
			return &Doubt{Reason: reason, Ranks: setOf(ranks)}
		}
	}
	if r.stuck != nil {
		return &Doubt{Reason: WatchedTooBriefly}
	}
	return &Doubt{Reason: LibraryMayMatch}
}

func (r *Result) hasDoubt(n int32, reason DoubtReason) bool {
	rank := r.Ranks[n]
	switch reason {
	case MayStopPolling:
		return rank.Doubt == evidence.Polls
	case HasOtherThreads:
		return rank.Doubt == evidence.Threads
	case MayBeInCleanUp:
		return rank.Doubt == evidence.Unseen
	case HasAlarmHandler:
		return rank.Doubt == evidence.Alarm
	case NotSeenInLibrary:
		return rank.Doubt == evidence.Unconfirmed
	case DataInTransit:
		return rank.Network == evidence.NetworkBusy
	case StackNotTaken:
		return rank.lacksStack()
	case MayBeSlow:
		return r.waits.mayBeSlow[n]
	case HasOtherGoroutines:
		return rank.Doubt == evidence.Goroutines
	}
	return false
}

// mayPass reports whether the doubt may be gone in a moment, given how long the job has stood still.
func (d *Doubt) mayPass(still time.Duration) bool {
	switch d.Reason {
	case DataInTransit, MayBeSlow:
		return still < 2*evidence.BlockedAfter
	case WatchedTooBriefly:
		return still < 3*evidence.BlockedAfter
	}
	return false
}
