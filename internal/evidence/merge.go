package evidence

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/idset"
)

// A Rank is the evidence about one rank, before it is merged.
type Rank struct {
	Number, Pid int
	State
	Peers  []int32
	Still  time.Duration
	Recent []Call
	Inner  []Frame
	Seats  []Seat
	Flows  []Flow
	Gaps   []string
}

// A Seat is one rank's part in a communicator.
type Seat struct {
	Comm    // with no Members
	Place   int32
	History Members // with no Ranks or Places
}

// MostFlows bounds what one host sends. Past it, the host's messages go uncounted.
const MostFlows = 1 << 17

// Merge makes a Host of ranks, which must come in rising order.
func Merge(name string, ranks []Rank) Host {
	h := Host{Name: name, Flows: netFlows(ranks)}
	counted := len(h.Flows) <= MostFlows
	if !counted {
		h.Flows = nil
	}
	var all idset.Builder
	const few = 8
	if h.Groups = group(ranks, true); len(h.Groups) > few {
		h.Groups = group(ranks, false)
	}
	comms, members, gaps := map[CommID]int{}, map[string]int{}, map[string]int{}
	for _, r := range ranks {
		all.Add(r.Number)
		h.Pids = append(h.Pids, r.Pid)
		for _, seat := range r.Seats {
			seat.History.Counted = seat.History.Counted && counted
			m := entry(&entry(&h.Comms, comms, seat.ID, seat.Comm).Members, members, seat.key(), seat.History)
			m.Ranks, m.Places = m.Ranks.Union(idset.Of(r.Number)), append(m.Places, seat.Place)
		}
		for _, text := range r.Gaps {
			gap := entry(&h.Gaps, gaps, text, Gap{Text: text})
			gap.Ranks = gap.Ranks.Union(idset.Of(r.Number))
		}
	}
	for _, comm := range h.Comms {
		for i, m := range comm.Members {
			if slices.EqualFunc(slices.Collect(m.Ranks.All()), m.Places, func(rank int, place int32) bool { return rank == int(place) }) {
				comm.Members[i].Places = nil
			}
		}
	}
	h.Ranks = all.Set()
	return h
}

func group(ranks []Rank, exact bool) (groups []Group) {
	index := map[string]int{}
	for _, r := range ranks {
		key := fmt.Appendf(nil, "%#v", r.State)
		for _, call := range r.Recent {
			if !exact && !call.Kind.IsCollective() {
				call.Peer, call.Bytes = 0, 0
			}
			key = fmt.Append(key, call)
		}
		g := entry(&groups, index, string(key), Group{State: r.State, Still: r.Still, Exact: exact, Recent: r.Recent, Inner: r.Inner})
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

func (s Seat) key() string {
	key := fmt.Append(nil, s.ID, s.History.Count, s.History.Marks, s.History.Counted, s.History.Miscounted)
	for _, run := range s.History.Runs {
		key = fmt.Append(key, run.From, run.Call, run.Root, run.Bytes, ";")
	}
	return string(key)
}

// netFlows leaves out the channels whose messages have all been received on the host.
func netFlows(ranks []Rank) (flows []Flow) {
	net := map[Channel]Tally{}
	for _, r := range ranks {
		for _, f := range r.Flows {
			net[f.Channel] = net[f.Channel].Plus(1, f.Tally)
		}
	}
	for _, c := range slices.SortedFunc(maps.Keys(net), Channel.Compare) {
		if net[c] != (Tally{}) {
			flows = append(flows, Flow{c, net[c]})
		}
	}
	return flows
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
