package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file looks behind a deadlock for the mistake that has led to it. A rule here may change the cause and the
// culprits, but never whether the deadlock is proven.

// A RankOp is an operation of one rank.
type RankOp struct {
	Rank int
	evidence.Op
}

// A CommWaiters is the culprits that wait in collectives on one communicator.
type CommWaiters struct {
	Ranks idset.Set
	Op    evidence.Op // of the first of them
}

// A WildcardMatch is a message that a wildcard receive has probably taken from a later receive.
type WildcardMatch struct {
	Wildcard    RankOp
	Sender      int // of the message that it has taken
	OtherSender int // the sender of a message that has not been received, which the wildcard was probably meant for
}

func (r *Result) refineDeadlock(blocked []int32) {
	applyFirst([]func() bool{
		func() bool { return r.trySkippedLibraryCall(blocked) },
		func() bool { return r.tryUnstarted(blocked) },
		func() bool { return r.tryWildcardMatch(blocked) },
		func() bool { return r.tryShift(blocked) },
		r.tryDifferentCommunicators,
	})
	op, c := r.firstCollective(blocked)
	if r.Cause == DifferentCommunicators {
		op = r.Deadlock.WaitersByComm[0].Op
		c = r.Comms[op.Comm]
	}
	if c != nil && (r.Cause == DifferentCommunicators || r.Cause == WaitForFinishedRank) {
		r.Repeats = c.findRepeats(op.Number)
	}
}

// firstCollective returns the first collective that one of some ranks waits in, and its communicator or nil.
func (r *Result) firstCollective(ranks []int32) (evidence.Op, *Comm) {
	for _, n := range ranks {
		if op, _, ok := r.AwaitedOp(int(n)); ok && op.Kind.IsCollective() {
			return op, r.Comms[op.Comm]
		}
	}
	return evidence.Op{}, nil
}

// unmatchedOf returns rank n's send or receive that has no partner, and its peer in the world. That is none if there
// is no such operation, or if it names no rank.
func (r *Result) unmatchedOf(n int32) (op evidence.Op, peer int32) {
	i := int(r.waits.unmatched[n])
	if i == none {
		return op, none
	}
	op = r.Ranks[n].Posted[i]
	return op, r.Comms[op.Comm].WorldRank(r.Ranks[n].peer(i))
}

// trySkippedLibraryCall fits if a rank waits for a message that is a part of a library's collective call, and the ranks
// are not all at one line. The messages are then the library's own affair, and the mistake lies in the program's calls.
func (r *Result) trySkippedLibraryCall(blocked []int32) bool {
	exchangesForLibrary := func(n int32) bool {
		return r.waits.unmatched[n] != none && r.Ranks[n].isInLibraryCollective()
	}
	if !slices.ContainsFunc(blocked, exchangesForLibrary) {
		return false
	}
	byPlace := map[string]*idset.Builder{}
	var group *evidence.Group
	var ranks *idset.Builder
	for n, rank := range r.Ranks {
		if rank.Group != group {
			place := fmt.Sprint(rank.Location, rank.Callers())
			byPlace[place] = cmp.Or(byPlace[place], &idset.Builder{})
			group, ranks = rank.Group, byPlace[place]
		}
		ranks.Add(n)
	}
	if len(byPlace) == 1 {
		return false
	}
	var sets []idset.Set
	for _, ranks := range byPlace {
		sets = append(sets, ranks.Set())
	}
	r.Cause = SkippedLibraryCall
	r.Culprits = minorityOf(sets...)
	r.Deadlock.NearMisses, r.Deadlock.Cycle = nil, nil
	return true
}

// isInLibraryCollective knows the calls of mpi4py that are made of messages, and takes any of HDF5's or PETSc's for
// one.
func (r Rank) isInLibraryCollective() bool {
	return slices.ContainsFunc(r.Stack, func(f evidence.Frame) bool {
		return f.Module == evidence.Mpi4py && isOneOf(f.Function, "allreduce reduce scan exscan") ||
			words.HasPrefix(f.Module, "libhdf5", "libpetsc")
	})
}

// tryUnstarted fits if the partner that a rank lacks exists, as a persistent request that was never started.
func (r *Result) tryUnstarted(blocked []int32) bool {
	var owners idset.Builder
	for _, n := range blocked {
		op, peer := r.unmatchedOf(n)
		if peer == none {
			continue
		}
		i := slices.IndexFunc(r.Ranks[peer].Unstarted, func(other evidence.Unstarted) bool {
			tagsFit := other.Tag == op.Tag || other.Tag == evidence.Any || op.Tag == evidence.Any
			c, own := r.membership(peer, op.Comm)
			peerFits := other.FromAny || c.WorldRank(own+int32(other.PeerOffset)) == n
			return other.Comm == op.Comm && tagsFit && peerFits && other.Kind.IsSend() != op.Kind.IsSend()
		})
		if i < 0 {
			continue
		}
		owners.Add(int(peer))
		if r.Deadlock.Unstarted == nil || int(peer) < r.Deadlock.Unstarted.Rank {
			r.Deadlock.Unstarted = &RankOp{int(peer), r.Ranks[peer].Unstarted[i].Op}
		}
	}
	if r.Deadlock.Unstarted == nil {
		return false
	}
	r.Cause = RequestNotStarted
	r.Culprits = owners.Set()
	return true
}

// tryWildcardMatch fits if a rank waits for a message that its peer has sent, after a wildcard receive that could have
// taken it, while a like message from a third rank has not been received.
func (r *Result) tryWildcardMatch(blocked []int32) bool {
	const maxTried = 16 // Each takes a pass over all pending messages.
	tried := 0
	for _, n := range blocked {
		op, peer := r.unmatchedOf(n)
		if peer == none || op.Kind.IsSend() {
			continue
		}
		wildcard, hasWildcard := lastCall(r.recentCalls(n), func(call evidence.Call) bool {
			tagsFit := call.Tag == op.Tag || call.Tag == evidence.Any
			return call.Kind == evidence.Receive && call.Peer == evidence.Any && call.Comm == op.Comm && tagsFit
		})
		_, hasSent := lastCall(r.recentCalls(peer), func(call evidence.Call) bool {
			return r.isSendTo(call, op.Comm, n) && call.Tag == op.Tag
		})
		if !hasWildcard || !hasSent || tried == maxTried {
			continue
		}
		tried++
		if other := r.otherSender(n, peer, wildcard.Op); other != none {
			r.Cause = WildcardTookMessage
			r.Culprits = idset.Of(int(n))
			r.Deadlock.WildcardMatch = &WildcardMatch{
				Wildcard: RankOp{int(n), wildcard.Op}, Sender: int(peer), OtherSender: int(other),
			}
			r.Deadlock.NearMisses = nil
			return true
		}
	}
	return false
}

// isSendTo reports whether a call is a send on a communicator to a rank of the world.
func (w *World) isSendTo(call evidence.Call, comm evidence.CommID, receiver int32) bool {
	return call.Kind.IsSend() && call.Comm == comm && w.Comms[comm].WorldRank(int32(call.Peer)) == receiver
}

func lastCall(calls []evidence.Call, fits func(evidence.Call) bool) (evidence.Call, bool) {
	for _, call := range slices.Backward(calls) {
		if fits(call) {
			return call, true
		}
	}
	return evidence.Call{}, false
}

// otherSender returns a rank besides peer that has sent rank n an unreceived message which fits a receive, or none.
func (r *Result) otherSender(n, peer int32, receive evidence.Op) int32 {
	c := r.Comms[receive.Comm]
	for i := range r.waits.pending {
		b := &r.waits.pending[i]
		isLeftForRank := b.Comm == receive.Comm && b.minLeft > 0 && c.WorldRank(b.To) == n
		if isLeftForRank && b.mayHaveTag(receive.Tag) && c.WorldRank(b.From) != peer {
			return c.WorldRank(b.From)
		}
	}
	// A rank that has only just moved has no counts of messages, so there its last calls must do.
	isToRank := func(call evidence.Call) bool {
		return r.isSendTo(call, receive.Comm, n) && (call.Tag == receive.Tag || receive.Tag == evidence.Any)
	}
	for sender, rank := range r.Ranks {
		if rank.Moving && int32(sender) != peer && slices.ContainsFunc(r.recentCalls(int32(sender)), isToRank) {
			return int32(sender)
		}
	}
	return none
}

// tryShift fits if the call paths show that the members of a communicator on which ranks wait are out of step.
func (r *Result) tryShift(blocked []int32) bool {
	isWrongTag := func(miss NearMiss) bool { return miss.Difference == WrongTag }
	if _, c := r.firstCollective(blocked); c != nil && !slices.ContainsFunc(r.Deadlock.NearMisses, isWrongTag) {
		r.Shift = c.findShift()
	}
	if r.Shift == nil {
		return false
	}
	r.Cause = ShiftedCollectives
	r.Culprits = minorityOf(r.Shift.Makers, r.Shift.Others)
	return true
}

// tryDifferentCommunicators fits if all culprits wait in collectives, on more than one communicator. Those that are
// not with the most are to blame.
func (r *Result) tryDifferentCommunicators() bool {
	if r.Cause != CycleWithCollective {
		return false
	}
	var byComm []CommWaiters
	ranksOn := map[evidence.CommID]*idset.Builder{}
	for n := range r.Culprits.All() {
		op, _, ok := r.AwaitedOp(n)
		if !ok || !op.Kind.IsCollective() {
			return false
		}
		if ranksOn[op.Comm] == nil {
			ranksOn[op.Comm] = &idset.Builder{}
			byComm = append(byComm, CommWaiters{Op: op})
		}
		ranksOn[op.Comm].Add(n)
	}
	if len(byComm) < 2 {
		return false
	}
	var sets []idset.Set
	for i := range byComm {
		byComm[i].Ranks = ranksOn[byComm[i].Op.Comm].Set()
		sets = append(sets, byComm[i].Ranks)
	}
	slices.SortStableFunc(byComm, func(a, b CommWaiters) int { return b.Ranks.Len() - a.Ranks.Len() })
	r.Cause = DifferentCommunicators
	r.Culprits = minorityOf(sets...)
	r.Deadlock.WaitersByComm = byComm
	return true
}
