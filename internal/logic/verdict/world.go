package verdict

import (
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file joins the hosts' parts of a snapshot, so that ranks and communicators can be looked up.

// none stands for a rank, a host, a node or an index that is absent or not known.
const none = -1

// A World is a snapshot, indexed by rank and by communicator.
type World struct {
	*evidence.Snapshot
	Ranks []Rank
	Comms map[evidence.CommID]*Comm
}

// NewWorld indexes a snapshot.
func NewWorld(s *evidence.Snapshot) *World {
	unseen := Rank{Group: &evidence.Group{}, Host: none}
	w := &World{Snapshot: s, Ranks: slices.Repeat([]Rank{unseen}, s.Size), Comms: map[evidence.CommID]*Comm{}}
	for host := range s.Hosts {
		h := &s.Hosts[host]
		for i := range h.Groups {
			rank := Rank{Group: &h.Groups[i], Host: int32(host)}
			for n := range rank.Ranks.All() {
				w.Ranks[n] = rank
				rank.firstPeer += int32(len(rank.Posted))
			}
		}
		for _, part := range h.Comms {
			if w.Comms[part.ID] == nil {
				w.Comms[part.ID] = newComm(part)
			}
			w.Comms[part.ID].addMembers(part)
		}
	}
	return w
}

// Any reports whether test holds for some rank.
func (w *World) Any(test func(Rank) bool) bool { return slices.ContainsFunc(w.Ranks, test) }

// Where returns the ranks for which test holds.
func (w *World) Where(test func(Rank) bool) idset.Set {
	return setOf(w.nodesWhere(func(_ int32, rank Rank) bool { return test(rank) }))
}

// nodesWhere returns the ranks for which test holds, as nodes of the wait graph.
func (w *World) nodesWhere(test func(n int32, rank Rank) bool) (nodes []int32) {
	for n, rank := range w.Ranks {
		if test(int32(n), rank) {
			nodes = append(nodes, int32(n))
		}
	}
	return nodes
}

func setOf(nodes []int32) idset.Set {
	var set idset.Builder
	for _, n := range nodes {
		set.Add(int(n))
	}
	return set.Set()
}

// isRank reports whether a node of the wait graph is a rank.
func (w *World) isRank(node int32) bool { return node != none && int(node) < len(w.Ranks) }

// membership returns a communicator and rank n's comm rank there. It returns nil if n is not a known member.
func (w *World) membership(n int32, id evidence.CommID) (c *Comm, commRank int32) {
	c = w.Comms[id]
	if c == nil {
		return nil, 0
	}
	commRank, differs := c.commRanks[n]
	if !differs {
		commRank = n
	}
	if c.WorldRank(commRank) != n {
		return nil, 0
	}
	return c, commRank
}

func (w *World) sortedComms() (comms []*Comm) {
	for _, id := range slices.Sorted(maps.Keys(w.Comms)) {
		comms = append(comms, w.Comms[id])
	}
	return comms
}

// minStill returns how long none of the ranks that were seen has made progress.
func (w *World) minStill() time.Duration {
	var all []time.Duration
	for _, h := range w.Hosts {
		for _, g := range h.Groups {
			if g.Stage != "" {
				all = append(all, g.Still)
			}
		}
	}
	if all == nil {
		return 0
	}
	return slices.Min(all)
}

// A Rank is the evidence about one rank, which it shares with the others of its Group.
// A rank of which nothing is known has a Group with no Stage.
type Rank struct {
	*evidence.Group
	Host      int32 // an index into the snapshot's Hosts; -1 if the rank was not seen
	firstPeer int32 // where its part of the group's Peers begins
}

// peer returns the peer or root of Posted[op], as a comm rank.
func (r Rank) peer(op int) int32 { return r.Peers[int(r.firstPeer)+op] }

// IsWaiting reports whether the rank is in an MPI call, and does nothing else.
func (r Rank) IsWaiting() bool {
	return r.Activity == "" && (len(r.Waits) > 0 || r.IsInInit() || r.isInFinalize())
}

// IsInInit reports whether the rank has called MPI_Init, and not returned from it.
func (r Rank) IsInInit() bool { return r.Stage == evidence.InInit }

func (r Rank) isInFinalize() bool { return r.Stage == evidence.InFinalize }

func (r Rank) isPastFinalize() bool {
	return r.Stage == evidence.Finalized || r.Stage == evidence.Exited
}

// isFinished reports whether the rank will never send or receive again. That holds from MPI_Finalize on, except while
// the rank is in a clean-up function of the program's, which may still call MPI.
func (r Rank) isFinished() bool {
	return r.isPastFinalize() || r.isInFinalize() && len(r.Waits) == 0 && r.Activity != evidence.Callback
}

func (r Rank) isUnseen() bool { return r.Stage == "" }

func (r Rank) isMoving() bool { return r.Moving }

func (r Rank) isReceiving() bool { return r.Receiving }

// isBusy reports whether the rank does something other than wait in MPI, and may yet call it.
func (r Rank) isBusy() bool { return r.Activity != "" && r.Stage != evidence.Finalized }

func (r Rank) isHalted() bool {
	return r.Activity == evidence.Stopped || r.Activity == evidence.Debugged
}

func (r Rank) lacksStack() bool { return r.Doubt == evidence.Unchecked }

// SharedComm returns a communicator on which several of the rank's threads are in blocking collectives, or 0.
func (r Rank) SharedComm() evidence.CommID {
	var inUse []evidence.CommID
	for _, wait := range r.Waits {
		if len(wait.Ops) != 1 || len(r.Waits) == 1 {
			continue
		}
		op := r.Posted[wait.Ops[0]]
		if op.Call != wait.Call || !op.Kind.IsCollective() {
			continue
		}
		if slices.Contains(inUse, op.Comm) {
			return op.Comm
		}
		inUse = append(inUse, op.Comm)
	}
	return 0
}

// RankOfPid returns the rank that has a process id on a host, if any has.
func (w *World) RankOfPid(host int32, pid int) (rank int, ok bool) {
	h := w.Hosts[host]
	if i := slices.Index(h.Pids, pid); i >= 0 && pid != 0 {
		return slices.Collect(h.Ranks.All())[i], true
	}
	return 0, false
}

// recentCalls returns rank n's own recent calls, or nil if their peers are known only for another rank.
func (w *World) recentCalls(n int32) []evidence.Call {
	if rank := w.Ranks[n]; rank.Exact || !rank.isUnseen() && int(n) == rank.Ranks[0].Lo {
		return rank.Recent
	}
	return nil
}

func (r Rank) waitsWithCounts() bool {
	return r.IsWaiting() && slices.ContainsFunc(r.Posted, hasCountPerRank)
}

// A Comm is a communicator, a window or a file, with those of its members that were seen.
type Comm struct {
	evidence.Comm
	worldRanks []int32             // by comm rank; none for a member that was not seen
	commRanks  map[int32]int32     // by world rank, only where the two differ
	historyOf  []*evidence.Members // by comm rank
	histories  []*evidence.Members // the same, once each

	inconsistent bool // its members contradict each other, so nothing about it is used
	miscounted   bool // the numbers of its collectives cannot be compared
	mismatch     *CollectiveMismatch

	// operandMismatch is a collective that differs only in its operator or its numbers. A library matches such calls,
	// so it holds up no rank by itself.
	operandMismatch *CollectiveMismatch
}

func newComm(part evidence.Comm) *Comm {
	return &Comm{
		Comm:       part,
		worldRanks: slices.Repeat([]int32{none}, part.Size),
		commRanks:  map[int32]int32{},
		historyOf:  make([]*evidence.Members, part.Size),
	}
}

// addMembers adds one host's members.
func (c *Comm) addMembers(part evidence.Comm) {
	if part.Split != c.Split || part.Size != c.Size || part.ID == 0 {
		c.inconsistent = true
	}
	for i := range part.Members {
		members := &part.Members[i]
		c.histories = append(c.histories, members)
		c.miscounted = c.miscounted || members.Miscounted
		index := 0
		for n := range members.Ranks.All() {
			commRank := int32(n)
			if members.CommRanks != nil {
				commRank = members.CommRanks[index]
			}
			c.addMember(int32(n), commRank, members)
			index++
		}
	}
}

func (c *Comm) addMember(n, commRank int32, history *evidence.Members) {
	if !c.has(commRank) || c.worldRanks[commRank] != none {
		c.inconsistent = true
		return
	}
	c.worldRanks[commRank] = n
	c.historyOf[commRank] = history
	if commRank != n {
		c.commRanks[n] = commRank
	}
}

func (c *Comm) has(commRank int32) bool { return commRank >= 0 && int(commRank) < len(c.worldRanks) }

// WorldRank translates a comm rank. It returns -1 if c is nil or the member is not known.
func (c *Comm) WorldRank(commRank int32) int32 {
	if c == nil || c.inconsistent || !c.has(commRank) {
		return none
	}
	return c.worldRanks[commRank]
}

// isCounted reports whether all messages to and from a member are in the snapshot's flows.
func (c *Comm) isCounted(commRank int32) bool {
	return c.WorldRank(commRank) != none && c.historyOf[commRank].Counted
}
