package verdict

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file finds errors that a library usually forgives: a collective that some ranks have never made, and a deadlock
// that buffering would have hidden.

// A SkippedCollective is the first one on a communicator that only some of its members have made before they finished.
type SkippedCollective struct {
	Comm          *Comm
	Number        uint64
	Ahead, Behind idset.Set
	Run           evidence.Run // of the collective; zero if it is no longer on record
}

// findSkipped looks at a communicator whose members agree on all collectives that they have all made.
func (w *World) findSkipped(c *Comm) *SkippedCollective {
	isOpen := func(n int32) bool { return n == none || !w.Ranks[n].isPastFinalize() }
	if c.inconsistent || c.miscounted || c.mismatch != nil || slices.ContainsFunc(c.worldRanks, isOpen) {
		return nil
	}
	fewest := slices.MinFunc(c.histories, func(a, b *evidence.Members) int { return int(a.Count) - int(b.Count) }).Count
	s := &SkippedCollective{Comm: c, Number: fewest + 1}
	for _, history := range c.histories {
		if history.Count == fewest {
			s.Behind = s.Behind.Union(history.Ranks)
			continue
		}
		s.Ahead = s.Ahead.Union(history.Ranks)
		if run, onRecord := runAt(history, s.Number); onRecord {
			s.Run = run
		}
	}
	if s.Ahead == nil {
		return nil
	}
	return s
}

// ForgivableHang returns a proven deadlock as a Finding, if some rank is held in it only because its standard send
// waits for the receive, or its collective for all members. Otherwise it returns nil.
func (r *Result) ForgivableHang() *evidence.Finding {
	if r.Blamed != nil {
		f := r.Blamed.ForgivableHang()
		if f != nil {
			f.World = r.Blamed.Number
		}
		return f
	}
	if !r.Proven || r.Verdict != Deadlock || r.Cause == UncaughtException {
		return nil
	}
	f := &evidence.Finding{Reason: evidence.ReliesOnBuffering, Count: 1, IsFatal: true}
	ranks := r.Deadlock.Cycle
	if ranks == nil {
		ranks = slices.DeleteFunc(slices.Collect(r.Deadlock.Blocked.All()), func(n int) bool {
			return !r.mayEndEarly(n) || r.AwaitedBy(idset.Of(n)).Intersect(r.Culprits) == nil
		})
	}
	first := slices.IndexFunc(ranks, r.mayEndEarly)
	if first < 0 {
		return nil
	}
	if r.Deadlock.Cycle != nil {
		f.Sides = r.sidesOf(slices.Concat(ranks[first:], ranks[:first]))
		return f
	}
	f.Sides, f.Reason = r.sidesOf(ranks)[:1], evidence.NeverReceived
	if op, _, _ := r.AwaitedOp(ranks[0]); op.Kind != evidence.Send {
		finished := evidence.Side{Ranks: r.Culprits, Call: "MPI_Finalize", Peer: evidence.Nobody, Bytes: -1}
		finished.Location = r.Ranks[r.Culprits[0].Lo].Location
		f.Sides, f.Reason = append(f.Sides, finished), evidence.CollectiveNotMade
	}
	return f
}

// mayEndEarly reports whether a library might let a rank's wait end without its peers.
func (r *Result) mayEndEarly(n int) bool {
	op, _, isKnown := r.AwaitedOp(n)
	return isKnown && (op.Kind == evidence.Send || op.Kind == evidence.OfSome || op.Kind == evidence.OfRoot)
}

// sidesOf groups waiting ranks by their calls and places. It gives only the first few groups.
func (r *Result) sidesOf(ranks []int) (sides []evidence.Side) {
	const maxSides = 4
	var members []idset.Builder
	for _, n := range ranks {
		side := r.sideOf(n)
		isAlike := func(s evidence.Side) bool { return s.Call == side.Call && s.Location == side.Location }
		i := slices.IndexFunc(sides, isAlike)
		if i < 0 && len(sides) < maxSides {
			i, sides, members = len(sides), append(sides, side), append(members, idset.Builder{})
		}
		if i >= 0 {
			members[i].Add(n)
		}
	}
	for i := range sides {
		sides[i].Ranks = members[i].Set()
	}
	return sides
}

// sideOf describes the operation that a rank waits for.
func (r *Result) sideOf(n int) evidence.Side {
	rank := r.Ranks[n]
	op, peer, _ := r.AwaitedOp(n)
	side := evidence.Side{Call: op.Call, Location: op.Location, Peer: int(peer), Tag: op.Tag, Bytes: op.Bytes}
	if op.Location == (evidence.Frame{}) || len(rank.Waits) > 0 && rank.Waits[0].Call == op.Call {
		side.Location = rank.Location
	}
	if c := r.Comms[op.Comm]; c != nil && op.Number == 0 && peer >= 0 && int(peer) < len(c.worldRanks) {
		side.Peer = int(c.worldRanks[peer])
	}
	return side
}
