package verdict

import (
	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file holds the rule for a job that is stuck for no reason that the evidence shows.

// UnknownDetails hold the hints that go with a verdict of Unknown.
type UnknownDetails struct {
	Unseen idset.Set // the ranks of which nothing is known

	MayHaveSkippedCall bool // a rank is in MPI_Finalize, and the others may be waiting for it
	CountsMayDisagree  bool // a rank waits in a collective whose counts are not on record
}

// tryUnknown fits if any rank waits or was not seen.
func (r *Result) tryUnknown() bool {
	unseen := r.Where(Rank.isUnseen)
	if unseen == nil && !r.Any(Rank.IsWaiting) {
		return false
	}
	r.Verdict = Unknown
	r.Unknown = &UnknownDetails{
		Unseen:             unseen,
		MayHaveSkippedCall: r.Any(Rank.isInFinalize),
		CountsMayDisagree:  r.Any(Rank.waitsWithCounts),
	}
	switch {
	case unseen != nil:
		r.Cause = RanksNotSeen
	case r.Any(func(rank Rank) bool { return !rank.Recorded }):
		r.Cause = RanksNotRecorded
	default:
		r.Cause = PeersNotRecorded
	}
	if unseen != nil && unseen.Len() < len(r.Ranks) {
		r.Culprits = unseen
	} else if stuck := r.awaitedInOwnCalls(); stuck != nil && r.Cause == PeersNotRecorded {
		r.Cause = StuckInOwnCall
		r.Culprits = stuck
	} else {
		r.Culprits = r.outsideMajority()
	}
	return true
}

// awaitedInOwnCalls returns the ranks that others are known to wait for, and that are in a call which should return
// without any other rank.
func (r *Result) awaitedInOwnCalls() idset.Set {
	waiting := r.nodesWhere(func(_ int32, rank Rank) bool { return rank.IsWaiting() && !rank.isInOwnCall() })
	awaited := r.waits.graph.reachable(waiting, blames)
	return setOf(r.nodesWhere(func(n int32, rank Rank) bool { return awaited[n] && rank.isInOwnCall() }))
}

func (r Rank) isInOwnCall() bool {
	return r.IsWaiting() && len(r.Waits) == 1 && hasTrait(r.Waits[0].Call, accessesWindow)
}

// outsideMajority returns the remaining ranks if more than half of all share one Position, and otherwise nil.
func (w *World) outsideMajority() idset.Set {
	for _, ranks := range w.RanksByPosition() {
		if 2*ranks.Len() > len(w.Ranks) {
			return idset.Range(0, len(w.Ranks)-1).Without(ranks)
		}
	}
	return nil
}
