package diagnose

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A link is what has been seen of the network between some ranks.
type link struct {
	busy   bool // bytes are on their way
	hidden bool // the ranks are on several hosts, and may use a network whose traffic cannot be seen
}

// linkBetween passes over ranks that are not known, which are -1.
func (w *world) linkBetween(ranks ...int32) (l link) {
	host, several, unseen := int32(-1), false, false
	for _, n := range ranks {
		if n < 0 {
			continue
		}
		r := w.ranks[n]
		gone := r.Stage == evidence.Finalized || r.Stage == evidence.Exited
		l.busy = l.busy || r.Network == evidence.NetworkBusy
		unseen = unseen || r.Network == "" && !gone
		several = several || host >= 0 && host != r.host
		host = r.host
	}
	l.hidden = several && unseen
	return l
}

// hasUnknownSize reports whether a collective may move any amount of data, as far as the record goes.
func hasUnknownSize(op evidence.Op) bool {
	movesNoData := words.HasPrefix(op.Call, "MPI_Comm_", "MPI_Cart_", "MPI_Graph_", "MPI_Dist_graph_", "MPI_Intercomm_",
		"MPI_Barrier", "MPI_Ibarrier", "MPI_File_open", "MPI_File_set_view")
	return op.Bytes < 0 && !movesNoData
}

// couldStillCopy reports whether a transfer of all of some rank's memory may have been under way for as
// long as the job has stood still. A transfer is taken to move at least bulky in evidence.Settling.
func (w *world) couldStillCopy() bool {
	moved := bulky * float64(w.still()) / float64(evidence.BlockedAfter)
	return slices.ContainsFunc(w.Hosts, func(h evidence.Host) bool { return float64(h.Memory) > moved })
}

// mayBeHeldUp is asked about an operation of rank n that MPI allows to end by itself: a standard send,
// a collective that need not wait for those who are absent, or a transfer that is matched. That it has
// not ended shows that it waits for them only if nothing else can be holding it up.
func (b *builder) mayBeHeldUp(n int32, index int, c claim) bool {
	r := b.ranks[n]
	op := r.Posted[index]
	isUnbuffered := c.state == mayNeed && op.Kind.IsSend() && op.Bytes >= rendezvous
	switch {
	case isUnbuffered:
		return false
	case op.Kind.IsCollective() && b.behind[n] != nil: // the program is at fault whatever the network does
		return b.setsOf(b.comms[op.Comm]).link.busy
	case len(r.Waits) > 1: // threads take turns in the library
		return true
	case op.Kind.IsCollective():
		return b.setsOf(b.comms[op.Comm]).link != link{} || hasUnknownSize(op) && b.mayStillCopy
	case c.on < 0 || !b.isRank(c.on):
		return op.Kind != evidence.Buffered
	}
	peerMayBeCopying := slices.ContainsFunc(b.ranks[c.on].Posted, func(op evidence.Op) bool { return op.Bytes >= bulky })
	return peerMayBeCopying || b.linkBetween(n, c.on) != link{}
}
