package verdict

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file finds a deadlock that passes through a lock on a window. Such a one is never proven, because the record
// does not show which rank the library has granted a lock to.

// A LockConflict is a rank that waits for a lock, and another that keeps that lock while it waits for the first.
type LockConflict struct {
	Waiter, Holder int
	Lock           evidence.Lock // the holder's
	Target         int           // the rank of the world whose part of the window is locked, or evidence.Any
}

// tryWindowLock fits if there is a LockConflict.
func (r *Result) tryWindowLock() bool {
	const maxTried = 16 // Each takes a pass over the job.
	waiters := r.nodesWhere(func(_ int32, rank Rank) bool { return rank.IsWaiting() && rank.awaitedWindow() != 0 })
	for _, waiter := range waiters[:min(len(waiters), maxTried)] {
		conflict := r.conflictOf(waiter)
		if conflict == nil {
			continue
		}
		r.Verdict = Deadlock
		r.Cause = WindowLockHeld
		r.Culprits = idset.Of(conflict.Holder)
		r.Deadlock = &DeadlockDetails{Blocked: idset.Of(conflict.Waiter, conflict.Holder), Lock: conflict}
		r.Doubt = &Doubt{Reason: LockNotOnRecord}
		return true
	}
	return false
}

// awaitedWindow returns the window that the rank is locking, flushing or unlocking, or 0. Any of those calls may be
// the one in which a library waits for the lock.
func (r Rank) awaitedWindow() evidence.CommID {
	if len(r.Waits) != 1 {
		return 0
	}
	return r.Waits[0].Window
}

// conflictOf tries only the first rank that holds a conflicting lock while it waits in another call.
func (r *Result) conflictOf(waiter int32) *LockConflict {
	window := r.Ranks[waiter].awaitedWindow()
	conflicts := func(held evidence.Lock) bool {
		return slices.ContainsFunc(r.Ranks[waiter].Locks, func(wanted evidence.Lock) bool {
			sameTarget := held.Target == wanted.Target || held.Target == evidence.Any || wanted.Target == evidence.Any
			onWindow := held.Window == window && wanted.Window == window
			return onWindow && sameTarget && (held.Exclusive || wanted.Exclusive)
		})
	}
	holder := slices.IndexFunc(r.Ranks, func(rank Rank) bool {
		return rank.IsWaiting() && rank.awaitedWindow() != window && slices.ContainsFunc(rank.Locks, conflicts)
	})
	if holder < 0 || !r.waits.graph.reachable([]int32{int32(holder)}, blames)[waiter] {
		return nil
	}
	held := r.Ranks[holder].Locks[slices.IndexFunc(r.Ranks[holder].Locks, conflicts)]
	target := int(r.Comms[window].WorldRank(int32(held.Target)))
	return &LockConflict{Waiter: int(waiter), Holder: holder, Lock: held, Target: target}
}
