package timeuse

import (
	"slices"

	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file holds the graph of who may wait for whom, and follows it at each instant that the hosts have sampled.

// A graph's nodes are the ranks, by their indexes, and after them the communicators. A wait for a whole communicator
// goes through its node, so that a collective of n ranks takes 2n edges and not n².
type graph struct {
	ranks   int
	waiters [][]edge  // by node: the waits that name it
	commsOf [][]int32 // by rank: the nodes of its communicators, apart from everyone
}

// An edge is one of a rank's Waits.
type edge struct{ rank, wait int32 }

// everyone returns the node of all ranks together.
func (g *graph) everyone() int32 { return int32(g.ranks) }

func (j *job) newGraph() *graph {
	type seat struct {
		comm     uint32
		commRank int32
	}
	n := len(j.ranks)
	g := &graph{ranks: n, waiters: make([][]edge, n+1), commsOf: make([][]int32, n)}
	nodeOf, seated := map[uint32]int32{}, map[seat]int32{}
	for _, h := range j.hosts {
		for _, m := range h.Members {
			if index := j.find(m.Rank); index >= 0 {
				if nodeOf[m.Comm] == 0 {
					nodeOf[m.Comm], g.waiters = int32(len(g.waiters)), append(g.waiters, nil)
				}
				seated[seat{m.Comm, m.CommRank}] = index
				g.commsOf[index] = append(g.commsOf[index], nodeOf[m.Comm])
			}
		}
	}
	resolve := func(t profile.Target) int32 {
		switch index, isSeated := seated[seat{t.Comm, t.Peer}]; {
		case isSeated:
			return index
		case t.IsWhole && t.Peer != profile.AllMembers:
			return j.find(t.Peer)
		case !t.IsWhole && nodeOf[t.Comm] != 0:
			return nodeOf[t.Comm]
		}
		return g.everyone()
	}
	for i, r := range j.ranks {
		for w, wait := range r.Waits {
			for _, target := range wait {
				if node := resolve(target); node >= 0 {
					g.waiters[node] = append(g.waiters[node], edge{int32(i), int32(w)})
				}
			}
		}
	}
	return g
}

// find returns a rank's index, or -1 if it was not seen.
func (j *job) find(number int32) int32 {
	if number < 0 || int(number) >= len(j.indexOf) {
		return -1
	}
	return j.indexOf[number]
}

const noOwner = -1

func (g *graph) newOwners() []int32 { return slices.Repeat([]int32{noOwner}, len(g.waiters)) }

// spread gives each node that has no owner, and that waits for a node in the queue, that node's owner. It goes on from
// there, by the edges that pass a test, and returns the queue with all nodes that it has reached.
func (g *graph) spread(owners, queue []int32, counts func(edge) bool) []int32 {
	for next := 0; next < len(queue); next++ {
		node := queue[next]
		reach := func(other int32) {
			if owners[other] == noOwner {
				owners[other], queue = owners[node], append(queue, other)
			}
		}
		if int(node) < g.ranks {
			reach(g.everyone())
			for _, comm := range g.commsOf[node] {
				reach(comm)
			}
		}
		for _, e := range g.waiters[node] {
			if owners[e.rank] == noOwner && counts(e) {
				reach(e.rank)
			}
		}
	}
	return queue
}

// A tally is what the instants show of each rank. All its figures are counts of instants.
type tally struct {
	seen    []int32
	heldUp  []int32 // the lasting waits of other ranks that have ended at this one, while it worked
	inVain  []int32 // its waits that have ended at no rank that worked, so that only a message was on its way
	allSeen int
	allHeld int
}

// followInstants follows the waits of each instant to the ranks that were working then.
func (j *job) followInstants(g *graph) tally {
	n := len(j.ranks)
	t := tally{seen: make([]int32, n), heldUp: make([]int32, n), inVain: make([]int32, n)}
	axis := commonSeries(j.hosts, func(h *profile.Samples) profile.Series { return h.Instants })
	states, owners, queue := make([]profile.Instant, n), g.newOwners(), []int32{}
	for k := range axis.Count {
		tick := axis.First + int64(k)*axis.Step
		queue = queue[:0]
		for i := range owners {
			owners[i] = noOwner
		}
		// The first rank in the queue is blamed for a whole collective, so each instant begins at another.
		const scattering = 2654435761
		for offset := range n {
			i := int32((offset + k*scattering) % n)
			if states[i] = j.ranks[i].at(tick); states[i] == profile.Working {
				owners[i], queue = i, append(queue, i)
			}
		}
		queue = g.spread(owners, queue, func(e edge) bool { return states[e.rank].WaitIndex() == int(e.wait) })
		t.add(states, owners)
	}
	return t
}

func (t *tally) add(states []profile.Instant, owners []int32) {
	for i, state := range states {
		if state == profile.Unseen {
			continue
		}
		t.seen[i]++
		t.allSeen++
		switch {
		case state == profile.Working:
		case owners[i] == noOwner:
			t.inVain[i]++
		case state&profile.Lasting != 0:
			t.heldUp[owners[i]]++
			t.allHeld++
		}
	}
}

// at returns what a rank did at a tick, which its host's step must divide.
func (r rank) at(tick int64) profile.Instant {
	index := (tick - r.host.Instants.First) / r.host.Instants.Step
	if index < 0 || index >= int64(len(r.Instants)) {
		return profile.Unseen
	}
	return profile.Instant(r.Instants[index])
}

// commonSeries returns a series that covers those of all hosts, with the largest of their steps.
func commonSeries(hosts []*profile.Samples, of func(*profile.Samples) profile.Series) (common profile.Series) {
	var end int64
	longest := 1
	for _, h := range hosts {
		s := of(h)
		if s.Count == 0 {
			continue
		}
		if common.Step == 0 || s.First < common.First {
			common.First = s.First
		}
		common.Step, end, longest = max(common.Step, s.Step), max(end, s.First+int64(s.Count)*s.Step), max(longest,
			s.Count)
	}
	for ; common.Step > 0; common.Step *= 2 {
		common.First -= common.First % common.Step
		if common.Count = int((end - common.First + common.Step - 1) / common.Step); common.Count <= 2*longest {
			break
		}
	}
	return common
}

// usualWaits returns a test of whether a wait is among those that its rank is mostly in, and takes a notable part of
// its time.
func (j *job) usualWaits() func(edge) bool {
	const rarer, negligible = 4, 50
	masks := make([]uint64, len(j.ranks))
	for i, r := range j.ranks {
		var counts [64]int
		for _, instant := range r.Instants {
			if w := profile.Instant(instant).WaitIndex(); w >= 0 && w < len(counts) {
				counts[w]++
			}
		}
		most := slices.Max(counts[:])
		for w, count := range counts {
			if count > 0 && count*rarer >= most && count*negligible >= len(r.Instants) {
				masks[i] |= 1 << w
			}
		}
	}
	return func(e edge) bool { return masks[e.rank]>>e.wait&1 != 0 }
}
