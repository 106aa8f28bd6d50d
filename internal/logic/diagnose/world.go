package diagnose

import (
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A world is a Snapshot with its hosts' parts joined.
type world struct {
	*evidence.Snapshot
	ranks []rank
	comms map[evidence.CommID]*comm
}

// A rank of which nothing is known has a Group with no Stage.
type rank struct {
	*evidence.Group
	host  int32
	first int32 // of its Peers
}

func (r rank) peer(op int) int32 { return r.Peers[int(r.first)+op] }

func (r rank) halted() bool { return r.Activity == evidence.Stopped || r.Activity == evidence.Debugged }

// finished reports whether the rank will never send or receive again.
func (r rank) finished() bool {
	return r.Stage == evidence.Finalized || r.Stage == evidence.Exited || r.Stage == evidence.InFinalize && len(r.Waits) == 0 && r.Activity != evidence.Callback
}

func (r rank) unchecked() bool { return r.Doubt == evidence.Unchecked }

func (r rank) waits() bool {
	return r.Activity == "" && (len(r.Waits) > 0 || r.Stage == evidence.InInit || r.Stage == evidence.InFinalize)
}

func (r rank) busy() bool { return r.Activity != "" && r.Stage != evidence.Finalized }

// A comm is a communicator, with the members that have told of it.
type comm struct {
	evidence.Comm
	rankAt     []int32             // by place; -1 if unknown
	histories  []*evidence.Members // by place
	placeOf    map[int32]int32     // where that is not the rank itself
	distinct   []*evidence.Members
	broken     bool // its members contradict each other
	miscounted bool // the numbers of its collectives cannot be compared
	mismatch   *mismatch
}

func newWorld(s *evidence.Snapshot) *world {
	w := &world{Snapshot: s, ranks: slices.Repeat([]rank{{Group: &evidence.Group{}, host: -1}}, s.Size), comms: map[evidence.CommID]*comm{}}
	for host := range s.Hosts {
		h := &s.Hosts[host]
		for i := range h.Groups {
			r := rank{&h.Groups[i], int32(host), 0}
			for n := range r.Ranks.All() {
				w.ranks[n] = r
				r.first += int32(len(r.Posted))
			}
		}
		for _, c := range h.Comms {
			w.join(c)
		}
	}
	for _, c := range w.comms {
		if !c.broken && !c.miscounted {
			c.mismatch = findMismatch(c)
		}
	}
	return w
}

func (w *world) join(part evidence.Comm) {
	c := w.comms[part.ID]
	if c == nil {
		c = &comm{Comm: part, rankAt: slices.Repeat([]int32{-1}, part.Size), histories: make([]*evidence.Members, part.Size), placeOf: map[int32]int32{}}
		w.comms[part.ID] = c
	}
	c.broken = c.broken || part.Split != c.Split || part.Size != c.Size || part.ID == 0
	for i := range part.Members {
		m, next := &part.Members[i], 0
		c.distinct, c.miscounted = append(c.distinct, m), c.miscounted || m.Miscounted
		for n := range m.Ranks.All() {
			place := int32(n)
			if m.CommRanks != nil {
				place, next = m.CommRanks[next], next+1
			}
			if !c.has(place) || c.rankAt[place] >= 0 {
				c.broken = true
				continue
			}
			if c.rankAt[place], c.histories[place] = int32(n), m; place != int32(n) {
				c.placeOf[int32(n)] = place
			}
		}
	}
}

func (c *comm) has(place int32) bool { return place >= 0 && int(place) < len(c.rankAt) }

// rankOf returns -1 if the place's rank is not known.
func (c *comm) rankOf(place int32) int32 {
	if c == nil || c.broken || !c.has(place) {
		return -1
	}
	return c.rankAt[place]
}

// seatOf returns a rank's communicator and its place there, or nil.
func (w *world) seatOf(n int32, id evidence.CommID) (*comm, int32) {
	c := w.comms[id]
	if c == nil {
		return nil, 0
	}
	place, moved := c.placeOf[n]
	if !moved {
		place = n
	}
	if c.rankOf(place) != n {
		return nil, 0
	}
	return c, place
}

// counted reports whether all messages of a place are in the flows.
func (c *comm) counted(place int32) bool { return c.rankOf(place) >= 0 && c.histories[place].Counted }

func (w *world) sortedComms() []*comm {
	var comms []*comm
	for _, id := range slices.Sorted(maps.Keys(w.comms)) {
		comms = append(comms, w.comms[id])
	}
	return comms
}

func (w *world) isRank(node int32) bool { return int(node) < len(w.ranks) }

func (w *world) some(test func(rank) bool) bool { return slices.ContainsFunc(w.ranks, test) }

func (w *world) nodesWhere(test func(int32, rank) bool) (nodes []int32) {
	for n, r := range w.ranks {
		if test(int32(n), r) {
			nodes = append(nodes, int32(n))
		}
	}
	return nodes
}

func (w *world) where(test func(int32, rank) bool) idset.Set { return setOf(w.nodesWhere(test)) }

func setOf(nodes []int32) idset.Set {
	var set idset.Builder
	for _, n := range nodes {
		set.Add(int(n))
	}
	return set.Set()
}

// silent returns the ranks of which nothing is known.
func (w *world) silent() idset.Set {
	return w.where(func(_ int32, r rank) bool { return r.Stage == "" })
}

func (w *world) still() time.Duration {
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
