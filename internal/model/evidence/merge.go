package evidence

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// A Rank is the evidence about one rank, before it is merged.
type Rank struct {
	Number, Pid int
	State
	Peers       []int32
	Still       time.Duration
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
	History  Members // with no Ranks or Places
}

// These bound what is kept of one host, and so the memory that a survey takes there.
const (
	MaxPosted   = 1 << 16 // open requests; past it, it is not known what a rank waits for
	MaxFlows    = 1 << 17 // past it, the messages of the busiest communicator go uncounted
	mostRuns    = 1 << 15 // past it, only a history's latest run is kept
	mostMembers = 1 << 13 // distinct histories; past it, only the communicators that ranks wait on are taken in
)

// Merge makes a Host of ranks, which must come in rising order.
func Merge(name string, ranks []Rank) Host {
	m := NewMerger()
	for _, r := range ranks {
		m.Add(r)
	}
	return m.Host(name)
}

// A Merger makes a Host of one rank after another. It keeps no rank's Seats or Flows, of which there may be
// megabytes, but only what they add to those of the others.
type Merger struct {
	ranks   []Rank
	flows   *netFlows
	comms   []Comm
	index   map[CommID]int // into comms
	members map[digest]int // into the Members of a Comm
	runs    int            // in all Members
}

// A digest stands for a key that may be long.
type digest [sha256.Size]byte

// NewMerger returns a Merger of no ranks.
func NewMerger() *Merger {
	return &Merger{flows: newNetFlows(), index: map[CommID]int{}, members: map[digest]int{}}
}

// Add takes the next rank. Their numbers must rise.
func (m *Merger) Add(r Rank) {
	needed := map[CommID]bool{}
	for _, op := range r.Posted {
		needed[op.Comm] = true
	}
	complete := true
	for _, seat := range r.Memberships {
		if !m.seat(r.Number, seat, needed[seat.ID]) {
			m.flows.giveUp(seat.ID)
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

// seat reports false if there is no room for a rank's part in a communicator.
func (m *Merger) seat(rank int, s Membership, isNeeded bool) bool {
	key := s.key()
	if _, known := m.members[key]; !known {
		full := len(m.members) >= mostMembers && !isNeeded || len(m.members) >= 2*mostMembers
		if full && s.MadeBy != World {
			return false
		}
		runs := s.History.Runs
		if m.runs+len(runs) > mostRuns {
			runs = runs[max(0, len(runs)-1):]
		}
		// The copies let go of the larger arrays that these are parts of.
		s.History.Runs, s.History.Marks = slices.Clone(runs), slices.Clone(s.History.Marks)
		m.runs += len(runs)
	}
	like := entry(&entry(&m.comms, m.index, s.ID, s.Comm).Members, m.members, key, s.History)
	like.Ranks, like.CommRanks = like.Ranks.Union(idset.Of(rank)), append(like.CommRanks, s.CommRank)
	return true
}

// Host returns the result. The Merger is of no use afterwards.
func (m *Merger) Host(name string) Host {
	h := Host{Name: name, Comms: m.comms, Flows: m.flows.sorted()}
	const few = 8
	if h.Groups = group(m.ranks, true); len(h.Groups) > few {
		h.Groups = group(m.ranks, false)
	}
	var all idset.Builder
	gaps := map[string]int{}
	for _, r := range m.ranks {
		all.Add(r.Number)
		h.Pids = append(h.Pids, r.Pid)
		for _, text := range r.Gaps {
			gap := entry(&h.Gaps, gaps, text, Gap{Text: text})
			gap.Ranks = gap.Ranks.Union(idset.Of(r.Number))
		}
	}
	isSame := func(rank int, place int32) bool { return rank == int(place) }
	for _, comm := range h.Comms {
		for i := range comm.Members {
			like := &comm.Members[i]
			like.Counted = like.Counted && !m.flows.uncounted[comm.ID]
			if slices.EqualFunc(slices.Collect(like.Ranks.All()), like.CommRanks, isSame) {
				like.CommRanks = nil
			}
		}
	}
	h.Ranks = all.Set()
	*m = Merger{}
	return h
}

func group(ranks []Rank, exact bool) (groups []Group) {
	index := map[digest]int{}
	for _, r := range ranks {
		key := fmt.Appendf(nil, "%#v", r.State)
		for _, call := range r.Recent {
			if !exact && !call.Kind.IsCollective() {
				call.Peer, call.Bytes = 0, 0
			}
			key = fmt.Append(key, call)
		}
		g := entry(&groups, index, sha256.Sum256(key), Group{State: r.State, Still: r.Still, Exact: exact, Recent: r.Recent, Inner: r.Inner})
		g.Ranks, g.Peers, g.Still = g.Ranks.Union(idset.Of(r.Number)), append(g.Peers, r.Peers...), min(g.Still, r.Still)
	}
	return groups
}

// entry returns the item of list that index has for key, after adding fresh if there is none.
func entry[K comparable, T any](list *[]T, index map[K]int, key K, fresh T) *T {
	i, known := index[key]
	if !known {
		i, index[key], *list = len(*list), len(*list), append(*list, fresh)
	}
	return &(*list)[i]
}

func (s Membership) key() digest {
	key := fmt.Append(nil, s.ID, s.History.Count, s.History.Marks, s.History.Counted, s.History.Miscounted)
	for _, run := range s.History.Runs {
		for _, n := range [...]int64{int64(run.From), int64(run.Root), run.Bytes, int64(len(run.Call))} {
			key = binary.AppendVarint(key, n)
		}
		key = append(key, run.Call...)
	}
	return sha256.Sum256(key)
}

// Compare puts channels in order, with those that lead to one place together.
func (c Channel) Compare(other Channel) int {
	return cmp.Or(cmp.Compare(c.Comm, other.Comm), cmp.Compare(c.To, other.To), cmp.Compare(c.From, other.From), cmp.Compare(c.Bucket, other.Bucket))
}

// A Scope says which communicators a survey takes in, besides those that a host's own ranks wait on.
type Scope struct {
	All   bool
	Comms []CommID // in rising order: their collectives
	Flows []CommID // in rising order: their messages
}

// Wants reports whether a communicator's collectives are asked for, and its messages.
func (s Scope) Wants(id CommID) (collectives, messages bool) {
	_, collectives = slices.BinarySearch(s.Comms, id)
	_, messages = slices.BinarySearch(s.Flows, id)
	return s.All || collectives, s.All || messages
}

// Needs returns what a further survey must take in to explain the waits of this one.
func (s *Snapshot) Needs() (scope Scope) {
	for _, h := range s.Hosts {
		for _, g := range h.Groups {
			for _, op := range g.Posted {
				if scope.Comms = append(scope.Comms, op.Comm); !op.Kind.IsCollective() {
					scope.Flows = append(scope.Flows, op.Comm)
				}
			}
		}
	}
	slices.Sort(scope.Comms)
	slices.Sort(scope.Flows)
	return Scope{Comms: slices.Compact(scope.Comms), Flows: slices.Compact(scope.Flows)}
}
