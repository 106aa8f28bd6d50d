package verdict

import (
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file finds a set of stuck ranks, and the ranks within it that are to blame.

// DeadlockDetails describe a Deadlock.
type DeadlockDetails struct {
	Blocked idset.Set // all ranks that wait and cannot go on, including those that only queue behind the culprits
	Partial bool      // some rank still moves, or is busy outside MPI
	Cycle   []int     // ranks of which each waits for the next; nil if the waits end at finished ranks

	// With the cause CycleWithSend, Sender is the first rank of the cycle whose Send has no receive.
	Sender int
	Send   evidence.Op

	NearMisses []NearMiss

	// Each of these is set only with its cause.
	WaitersByComm []CommWaiters  // DifferentCommunicators; the largest first
	Unstarted     *RankOp        // RequestNotStarted
	WildcardMatch *WildcardMatch // WildcardTookMessage
	Lock          *LockConflict  // WindowLockHeld
}

// tryStuck fits if some waiting ranks cannot go on, even when all ranks for which mayGoOn holds do. The verdict is
// Mismatch if one of them is held by a mismatch, and otherwise Deadlock.
func (r *Result) tryStuck(mayGoOn func(rank int32) bool) bool {
	stuck := r.waits.graph.stuck(func(node int32) bool { return r.isRank(node) && mayGoOn(node) })
	blocked := r.nodesWhere(func(n int32, rank Rank) bool { return stuck[n] && !rank.isFinished() })
	if len(blocked) == 0 {
		return false
	}
	r.stuck = stuck
	for _, n := range blocked {
		if m := r.waits.heldBy[n]; m != nil {
			r.setMismatch(m)
			return true
		}
	}
	if op, c := r.firstCollective(blocked); c != nil && c.operandMismatchBefore(op.Number) != nil {
		r.setMismatch(c.operandMismatch)
		return true
	}
	r.setDeadlock(blocked)
	return true
}

// setDeadlock blames the ranks at which the waits of the blocked ranks end.
func (r *Result) setDeadlock(blocked []int32) {
	r.Verdict = Deadlock
	r.Deadlock = &DeadlockDetails{
		Blocked: setOf(blocked),
		Partial: r.Any(func(rank Rank) bool { return rank.Moving || rank.isBusy() }),
	}
	if inCycles, finished := r.endsOfWaits(blocked); inCycles == nil {
		r.Culprits = finished
		r.Cause = WaitForFinishedRank
	} else {
		r.Culprits = inCycles
		r.Deadlock.Cycle = r.waits.graph.shortestCycle(int32(inCycles[0].Lo), r.stuck, r.isRank)
		r.classifyCycle()
	}
	r.Deadlock.NearMisses = r.findNearMisses()
	r.refineDeadlock(blocked)
}

// endsOfWaits follows the waits of the blocked ranks to their ends, which are cycles or ranks that have finished.
func (r *Result) endsOfWaits(blocked []int32) (inCycles, finished idset.Set) {
	var waiting, done idset.Builder
	for _, sink := range r.waits.graph.sinks(blocked, r.stuck) {
		for _, n := range sink {
			switch {
			case !r.isRank(n):
			case r.Ranks[n].isFinished():
				done.Add(int(n))
			default:
				waiting.Add(int(n))
			}
		}
	}
	return waiting.Set(), done.Set()
}

// classifyCycle sets the cause by the operations in which the ranks of the cycle wait.
func (r *Result) classifyCycle() {
	if r.Culprits.Len() == 1 {
		r.Cause = WaitForSelf
		return
	}
	r.Cause = CycleOfReceives
	for _, n := range r.Deadlock.Cycle {
		i := r.waits.unmatched[n]
		if i == none {
			r.Cause = CycleWithCollective
			continue
		}
		if op := r.Ranks[n].Posted[i]; op.Kind.IsSend() {
			r.Cause = CycleWithSend
			r.Deadlock.Sender, r.Deadlock.Send = n, op
			return
		}
	}
}
