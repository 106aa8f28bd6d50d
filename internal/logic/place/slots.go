package place

import (
	"errors"
	"slices"

	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file turns host lists into slots, and counts the ranks that they have room for.

// hostSlots are the slots that one host has in one pool.
type hostSlots struct {
	*hostState
	slots     int
	limit     int  // max_slots; 0 for none
	taken     int  // by ranks of this pool, and by those that run already
	fromCores bool // the list gives no count, so slots is the number of cores or hardware threads
}

// spare returns the number of slots that are not taken.
func (s *hostSlots) spare() int { return max(0, s.slots-s.taken) }

// atLimit reports whether max_slots forbids another rank.
func (s *hostSlots) atLimit() bool { return s.limit > 0 && s.taken >= s.limit }

// A pool is the slots of one host list. All apps with that list draw on it.
type pool struct {
	list    *hostlist.List
	hosts   []*hostSlots       // in the order of the list; a host repeats only if the list wraps
	byIndex map[int]*hostSlots // by index in the cluster
	mapped  int                // the ranks that this request has put in the pool
	walk    *lamaWalk          // nil until LAMA maps a rank here

	listedSlots int // in all, before they were fitted to the GPUs
}

func (p *planner) newPool(list *hostlist.List) (*pool, error) {
	groups := p.groupMentions(list)
	if len(groups) == 0 {
		return nil, errors.New("-nolocal keeps ranks off this host, and the job has no other; " +
			"name more with --host, or leave it out")
	}
	slotLevel := topo.Core
	if p.ThreadsAsCores {
		slotLevel = topo.Thread
	}
	pl := &pool{list: list, byIndex: map[int]*hostSlots{}}
	for _, mentions := range groups {
		host := p.host(p.cluster.Index(mentions[0].Host))
		s := &hostSlots{hostState: host, taken: host.info.Busy}
		s.slots, s.limit = list.Style.Total(mentions)
		if s.slots == hostlist.AllCores {
			s.fromCores = true
			s.slots = s.capacity(slotLevel)
			if s.limit > 0 {
				s.slots = min(s.slots, s.limit)
			}
		}
		pl.hosts = append(pl.hosts, s)
		pl.byIndex[s.index] = s
	}
	pl.listedSlots = pl.totalSlots()
	if p.UsesGPUs() {
		return pl, p.fitSlotsToGPUs(pl)
	}
	return pl, nil
}

// groupMentions groups a list's entries by host, without those that -nolocal rules out.
func (p *planner) groupMentions(list *hostlist.List) [][]hostlist.Entry {
	entries := list.Entries
	if p.Mapping.NoLocal {
		entries = slices.DeleteFunc(slices.Clone(entries), func(entry hostlist.Entry) bool {
			return p.cluster.Hosts[p.cluster.Index(entry.Host)].Local
		})
	}
	return hostlist.Group(entries, p.Wraps(list), p.cluster.Index)
}

// sum adds up a figure over the pool's hosts.
func (pl *pool) sum(figure func(*hostSlots) int) (total int) {
	for _, s := range pl.hosts {
		total += figure(s)
	}
	return total
}

func (pl *pool) totalSlots() int { return pl.sum(func(s *hostSlots) int { return s.slots }) }

func (pl *pool) spareSlots() int { return pl.sum((*hostSlots).spare) }

// defaultCount returns the number of ranks of an app that gives no count: as many as there is room for.
func (p *planner) defaultCount(app App) int {
	pl := p.pools[app.Hosts]
	switch {
	case p.rules.pattern == ByRankfile:
		return len(p.Mapping.Pins) - len(p.assignments)
	case p.rules.pattern == InSequence:
		return len(app.Lines) - pl.mapped
	case p.rules.pattern == PerObject && p.LAMA == nil:
		return pl.sum(func(s *hostSlots) int { return min(p.Mapping.Each*s.Count(p.rules.level), MaxRanks+1) })
	case app.PerHost > 0:
		return app.PerHost * len(pl.hosts)
	case p.Mapping.List != nil:
		return pl.sum(func(s *hostSlots) int { return min(s.spare(), len(p.Mapping.List)) })
	case p.rules.width > 1 && p.LAMA == nil:
		return pl.sum(func(s *hostSlots) int { return min(s.spare(), s.ranksOfWidth(p.rules.level, p.rules.width)) })
	}
	return pl.spareSlots()
}
