package evidence

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file merges the evidence about a host's ranks into a Host.

// A Rank is the evidence about one rank, before it is merged. Its fields are as in a Group and a Host.
type Rank struct {
	Number, Pid int
	State
	Peers       []int32
	Still       time.Duration
	RaisedAt    int64
	Recent      []Call
	Inner       []Frame
	Memberships []Membership
	Flows       []Flow
	Gaps        []string
}

// A Membership is one rank's part in a communicator.
type Membership struct {
	Comm     // with no Members
	CommRank int32
	History  Members // with no Ranks or CommRanks
}

// These bound what is kept of one host, and so the memory that a survey takes there.
const (
	// MaxPosted bounds the open requests. Past it, it is not known what a rank waits for.
	MaxPosted = 1 << 16
	// MaxFlows bounds the flows. Past it, the messages of the busiest communicator go uncounted.
	MaxFlows = 1 << 17
	// maxRuns bounds the runs of collectives. Past it, only the latest run of each history is kept.
	maxRuns = 1 << 15
	// maxHistories bounds the distinct histories of collectives. Past it, only the communicators that ranks wait on
	// are kept, and past twice as many, only the world.
	maxHistories = 1 << 13
	// maxExactGroups bounds the groups whose recent calls agree in peers and sizes. Past it, those are disregarded.
	maxExactGroups = 8
)

// Merge makes a Host of ranks, which must come in rising order.
func Merge(name string, ranks []Rank) Host {
	m := NewMerger()
	for _, r := range ranks {
		m.Add(r)
	}
	return m.Host(name)
}

// A Merger makes a Host of one rank after another. A rank's Memberships and Flows may take megabytes, so it keeps
// only what they add to those of the ranks before.
type Merger struct {
	ranks        []Rank
	flows        *netFlows
	comms        []Comm
	commIndex    map[CommID]int // into comms
	membersIndex map[digest]int // into the Members of a Comm
	runs         int            // the number of runs in all Members
}

// A digest stands for a key that may be long.
type digest [sha256.Size]byte

// NewMerger returns a Merger of no ranks.
func NewMerger() *Merger {
	return &Merger{flows: newNetFlows(), commIndex: map[CommID]int{}, membersIndex: map[digest]int{}}
}

// Add takes the next rank. The ranks must come in rising order.
func (m *Merger) Add(r Rank) {
	inUse := map[CommID]bool{}
	for _, op := range r.Posted {
		inUse[op.Comm] = true
	}
	complete := true
	for _, membership := range r.Memberships {
		if !m.addMembership(r.Number, membership, inUse[membership.ID]) {
			m.flows.stopCounting(membership.ID)
			complete = false
		}
	}
	if !complete {
		r.Gaps = append(slices.Clip(r.Gaps), "their host has so many communicators that some are left out")
	}
	for _, f := range r.Flows {
		m.flows.add(f)
	}
	r.Memberships, r.Flows = nil, nil
	m.ranks = append(m.ranks, r)
}

// addMembership adds a rank to the Members that have its history. It returns false if there is no room for a new one.
func (m *Merger) addMembership(rank int, membership Membership, inUse bool) bool {
	key := membership.key()
	history := membership.History
	if _, known := m.membersIndex[key]; !known {
		limit := maxHistories
		if inUse {
			limit *= 2
		}
		if len(m.membersIndex) >= limit && membership.MadeBy != World {
			return false
		}
		if m.runs+len(history.Runs) > maxRuns {
			history.Runs = history.Runs[max(0, len(history.Runs)-1):]
		}
		// These are parts of larger arrays, which can be freed once they have been copied.
		history.Runs = slices.Clone(history.Runs)
		history.Marks = slices.Clone(history.Marks)
		m.runs += len(history.Runs)
	}
	comm := findOrAdd(&m.comms, m.commIndex, membership.ID, membership.Comm)
	members := findOrAdd(&comm.Members, m.membersIndex, key, history)
	members.Ranks = members.Ranks.Union(idset.Of(rank))
	members.CommRanks = append(members.CommRanks, membership.CommRank)
	return true
}

// Host returns the result. The Merger is of no use afterwards.
func (m *Merger) Host(name string) Host {
	h := Host{Name: name, Groups: groupRanks(m.ranks, true), Comms: m.comms, Flows: m.flows.sorted()}
	if len(h.Groups) > maxExactGroups {
		h.Groups = groupRanks(m.ranks, false)
	}
	var all idset.Builder
	gapIndex := map[string]int{}
	for _, r := range m.ranks {
		all.Add(r.Number)
		h.Pids = append(h.Pids, r.Pid)
		for _, text := range r.Gaps {
			gap := findOrAdd(&h.Gaps, gapIndex, text, Gap{Text: text})
			gap.Ranks = gap.Ranks.Union(idset.Of(r.Number))
		}
	}
	h.Ranks = all.Set()

	isSame := func(rank int, commRank int32) bool { return rank == int(commRank) }
	for _, comm := range h.Comms {
		for i := range comm.Members {
			members := &comm.Members[i]
			members.Counted = members.Counted && !m.flows.uncounted[comm.ID]
			if slices.EqualFunc(slices.Collect(members.Ranks.All()), members.CommRanks, isSame) {
				members.CommRanks = nil
			}
		}
	}
	*m = Merger{}
	return h
}

// groupRanks joins the ranks that have the same state and recent calls. Unless exact, the peers and sizes of their
// sends and receives may differ.
func groupRanks(ranks []Rank, exact bool) (groups []Group) {
	index := map[digest]int{}
	for _, r := range ranks {
		key := fmt.Appendf(nil, "%#v", r.State)
		for _, call := range r.Recent {
			if !exact && !call.Kind.IsCollective() {
				call.Peer, call.Bytes = 0, 0
			}
			key = fmt.Append(key, call)
		}
		fresh := Group{State: r.State, Still: r.Still, Exact: exact, Recent: r.Recent, Inner: r.Inner}
		g := findOrAdd(&groups, index, sha256.Sum256(key), fresh)
		g.Ranks = g.Ranks.Union(idset.Of(r.Number))
		g.Peers = append(g.Peers, r.Peers...)
		g.Still = min(g.Still, r.Still)
		if g.RaisedAt == 0 || r.RaisedAt < g.RaisedAt {
			g.RaisedAt = r.RaisedAt
		}
	}
	return groups
}

// findOrAdd returns the item of list that index has for key. If there is none, it first appends fresh.
func findOrAdd[K comparable, T any](list *[]T, index map[K]int, key K, fresh T) *T {
	if _, known := index[key]; !known {
		index[key] = len(*list)
		*list = append(*list, fresh)
	}
	return &(*list)[index[key]]
}

// key is the same for memberships of one communicator with the same history, wherever their calls were made.
func (m Membership) key() digest {
	key := fmt.Append(nil, m.ID, m.History.Count, m.History.Marks, m.History.Counted, m.History.Miscounted)
	key = binary.AppendUvarint(key, m.History.FailedAt)
	for _, run := range m.History.Runs {
		for _, n := range [...]int64{int64(run.From), int64(run.Root), run.Bytes, int64(len(run.Call))} {
			key = binary.AppendVarint(key, n)
		}
		key = fmt.Append(key, run.Call, run.Operator, "/", run.Numbers, "/")
	}
	return sha256.Sum256(key)
}
