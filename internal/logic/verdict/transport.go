package verdict

import (
	"cmp"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds the rule that blames the network or the MPI library, and not the program.

// TransportDetails describe a verdict of Transport. They are empty with the cause FinalizeHangs.
type TransportDetails struct {
	LargeTransfer int64              // the bytes of the culprits' largest operation if it may just be slow; otherwise 0
	Collective    *MatchedCollective // the first collective that a culprit is in, or nil
}

// A MatchedCollective is a collective that every member has begun, and that does not end.
type MatchedCollective struct {
	Op       evidence.Op
	Compared Comparison
	Furthest uint64 // the number of the last collective that any member has begun
}

// HasRanksAhead reports whether some members have left the collective and begun a later one.
func (c *MatchedCollective) HasRanksAhead() bool { return c.Furthest > c.Op.Number }

// A Comparison is how much of the members' calls is known to agree.
type Comparison int

// The comparisons.
const (
	NotCompared      Comparison = iota // some members have gone on so far that the call is no longer on their record
	SameExceptCounts                   // the call takes a count for each rank, and those are not on record
	SameInAll                          // in call, root and size
)

// tryTransport fits if ranks wait in calls that match, or if all have finished and some are still in MPI_Finalize.
func (r *Result) tryTransport() bool {
	// A rank that was not seen is a likelier cause. On one host, so are counts that disagree.
	if r.Any(Rank.isUnseen) || len(r.Hosts) == 1 && r.Any(Rank.waitsWithCounts) {
		return false
	}
	cause, culprits := MatchedCallsHang, r.matchedRanks()
	if !r.Any(func(rank Rank) bool { return !rank.isFinished() }) {
		cause, culprits = FinalizeHangs, r.Where(Rank.isInFinalize)
	}
	if culprits == nil {
		return false
	}
	r.Verdict = Transport
	r.Cause = cause
	r.Culprits = culprits
	r.Transport = &TransportDetails{}
	if cause == MatchedCallsHang {
		r.describeMatchedCalls()
	}
	return true
}

// matchedRanks returns the ranks whose waits are matched, and their peers.
func (r *Result) matchedRanks() idset.Set {
	var ranks idset.Builder
	for n, state := range r.waits.state {
		if state != matched {
			continue
		}
		ranks.Add(n)
		for _, peer := range r.waits.matchedPeers[int32(n)] {
			ranks.Add(int(peer))
		}
	}
	return ranks.Set()
}

func (r *Result) describeMatchedCalls() {
	var maxBytes int64
	var collective evidence.Op
	for n := range r.Culprits.All() {
		for _, op := range r.Ranks[n].Posted {
			maxBytes = max(maxBytes, op.Bytes)
			if op.Kind.IsCollective() && collective.Number == 0 {
				collective = op
			}
		}
	}
	if maxBytes >= largeTransferBytes {
		r.Transport.LargeTransfer = maxBytes
	}
	if c := r.Comms[collective.Comm]; c != nil {
		r.Transport.Collective = c.describeMatched(collective)
	}
}

func (c *Comm) describeMatched(op evidence.Op) *MatchedCollective {
	furthest := slices.MaxFunc(c.histories, func(a, b *evidence.Members) int { return cmp.Compare(a.Count, b.Count) })
	lacksCall := func(history *evidence.Members) bool {
		_, onRecord := runAt(history, op.Number)
		return !onRecord
	}
	compared := SameInAll
	switch {
	case slices.ContainsFunc(c.histories, lacksCall):
		compared = NotCompared
	case hasCountPerRank(op):
		compared = SameExceptCounts
	}
	return &MatchedCollective{Op: op, Compared: compared, Furthest: furthest.Count}
}
