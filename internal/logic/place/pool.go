package place

import (
	"errors"

	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// A share is one host's slots in a pool.
type share struct {
	*site
	slots, limit, taken int
	counted             bool // slots is the host's cores or threads
}

func (s *share) spare() int { return max(0, s.slots-s.taken) }

func (s *share) atLimit() bool { return s.limit > 0 && s.taken >= s.limit }

// A pool is the slots of one host list.
type pool struct {
	list   *hostlist.List
	shares []*share
	byHost map[int]*share
	placed int // by this request
}

func (p *placer) newPool(list *hostlist.List) (*pool, error) {
	pl := &pool{list: list, byHost: map[int]*share{}}
	var groups [][]hostlist.Entry
	position := map[int]int{}
	for _, entry := range list.Entries {
		host := p.Index(entry.Host)
		if p.Mapping.NoLocal && p.Hosts[host].Local {
			continue
		}
		// Hydra gives a host another turn when it is named again after others.
		if at, seen := position[host]; !seen || p.Wraps(list) && at != len(groups)-1 {
			position[host], groups = len(groups), append(groups, nil)
		}
		groups[position[host]] = append(groups[position[host]], entry)
	}
	if len(groups) == 0 {
		return nil, errors.New("-nolocal keeps ranks off this host, and the job has no other; name more with --host, or leave it out")
	}
	for _, mentions := range groups {
		s := &share{site: p.site(p.Index(mentions[0].Host))}
		s.slots, s.limit = list.Style.Total(mentions)
		if s.taken, s.counted = s.host.Busy, s.slots == hostlist.AllCores; s.counted {
			if s.slots = s.capacity(topo.Core); p.ThreadsAsCores {
				s.slots = s.capacity(topo.Thread)
			}
			if s.limit > 0 {
				s.slots = min(s.slots, s.limit)
			}
		}
		pl.shares, pl.byHost[s.number] = append(pl.shares, s), s
	}
	return pl, nil
}

// Wraps reports whether a list is gone round again while ranks are left.
func (p Policy) Wraps(list *hostlist.List) bool {
	m := p.Mapping
	return list.Style == hostlist.Hydra && m.Pattern != ByNode && m.Pattern <= ByObject && !m.Span && p.LAMA == nil
}

// mayExceed reports whether a pool's hosts may get more ranks than slots.
func (p *placer) mayExceed(pl *pool) bool { return p.Oversubscribe || pl.list.Style == hostlist.Hydra }

func (pl *pool) sum(of func(*share) int) (total int) {
	for _, s := range pl.shares {
		total += of(s)
	}
	return total
}

// room returns the size of an app that gives none.
func (p *placer) room(app App) int {
	pl := p.pools[app.Hosts]
	switch {
	case p.pattern == ByRankfile:
		return len(p.Mapping.Pins) - len(p.seats)
	case p.pattern == InSequence:
		return len(app.Lines) - pl.placed
	case p.pattern == PerObject && p.LAMA == nil:
		return pl.sum(func(s *share) int { return min(p.Mapping.Each*s.Count(p.level), MaxRanks+1) })
	case app.PerHost > 0:
		return app.PerHost * len(pl.shares)
	case p.Mapping.List != nil:
		return pl.sum(func(s *share) int { return min(s.spare(), len(p.Mapping.List)) })
	case p.width > 1 && p.LAMA == nil:
		return pl.sum(func(s *share) int { return min(s.spare(), p.wideRanks(s.site)) })
	}
	return pl.sum((*share).spare)
}

// wideRanks returns how many ranks of several units fit in a host's objects.
func (p *placer) wideRanks(s *site) (ranks int) {
	for _, o := range s.Objects[p.level] {
		first, end := s.Touching(p.unit, o)
		ranks += (end - first) / p.width
	}
	return min(ranks, s.capacity(p.unit)/p.width)
}
