package verdict

import (
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file tells an operation that waits for other ranks from one that may only be slow.

// What is assumed of MPI libraries and of hosts.
const (
	// maxEagerBytes is a size that every library sends without waiting for a receive.
	maxEagerBytes = 256
	// minRendezvousBytes is a size that libraries send only once its receive is posted.
	minRendezvousBytes = 512 << 10
	// largeTransferBytes is the least that a host moves within evidence.BlockedAfter. More may take longer than that.
	largeTransferBytes = 8 << 20
	// collectiveTimePerRank lets a sound collective end even if all ranks of a host share two CPUs.
	collectiveTimePerRank = 500 * time.Millisecond
)

// A networkState is what has been seen of the network between some ranks.
type networkState struct {
	busy   bool // bytes are on their way
	hidden bool // the ranks are on several hosts, and may use a network whose traffic cannot be seen
}

func (s networkState) mayDelay() bool { return s.busy || s.hidden }

// networkBetween returns the state of the network between ranks. It skips those that are none.
func (w *World) networkBetween(ranks ...int32) networkState {
	var busy, severalHosts, mayUseFabric bool
	previousHost := int32(none)
	for _, n := range ranks {
		if n == none {
			continue
		}
		rank := w.Ranks[n]
		busy = busy || rank.Network == evidence.NetworkBusy
		mayUseFabric = mayUseFabric || rank.Network == "" && !rank.isPastFinalize()
		severalHosts = severalHosts || previousHost != none && previousHost != rank.Host
		previousHost = rank.Host
	}
	return networkState{busy: busy, hidden: severalHosts && mayUseFabric}
}

// mayStillBeCopying reports whether the job has stood still for less time than a transfer of all of some rank's
// memory might take.
func mayStillBeCopying(w *World) bool {
	movedBytes := largeTransferBytes * float64(w.minStill()) / float64(evidence.BlockedAfter)
	return slices.ContainsFunc(w.Hosts, func(h evidence.Host) bool { return float64(h.Memory) > movedBytes })
}

// collectivesHadTime reports whether the job has stood still for so long that a sound collective would have ended.
func collectivesHadTime(w *World) bool {
	still := w.minStill()
	return !slices.ContainsFunc(w.Hosts, func(h evidence.Host) bool {
		return still < time.Duration(h.Ranks.Len())*collectiveTimePerRank
	})
}

// mayBeHeldUp reports whether something other than the absent ranks could be delaying Posted[i] of rank n.
//
// It is asked about an operation that MPI allows to end by itself: a standard send, a collective that need not wait
// for all members, or a transfer that is matched. That such an operation has not ended shows that it waits for other
// ranks only if the answer is false. docs/proof.md has these cases as a table.
func (b *builder) mayBeHeldUp(n int32, i int, d dependency) bool {
	rank := b.Ranks[n]
	op := rank.Posted[i]
	switch {
	case d.state == blockedUnlessBuffered && op.Kind.IsSend() && op.Bytes >= minRendezvousBytes:
		return false
	case op.Kind.IsCollective() && b.heldBy[n] != nil:
		// After a mismatch the program is at fault in any case, so only traffic that was seen counts.
		return b.nodesOf(b.Comms[op.Comm]).network.busy
	case len(rank.Waits) > 1:
		// Threads take turns in the library, so another thread may be keeping this one out.
		return true
	case op.Kind.IsCollective():
		return b.nodesOf(b.Comms[op.Comm]).network.mayDelay() || hasUnknownSize(op) && b.mayStillBeCopying
	case !b.isRank(d.on):
		return op.Kind != evidence.Buffered
	}
	isLarge := func(op evidence.Op) bool { return op.Bytes >= largeTransferBytes }
	peerMayBeCopying := slices.ContainsFunc(b.Ranks[d.on].Posted, isLarge)
	return peerMayBeCopying || b.networkBetween(n, d.on).mayDelay()
}
