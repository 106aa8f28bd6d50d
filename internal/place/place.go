// Package place decides which host runs each rank. It does no I/O.
package place

import (
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/hostlist"
)

// MaxRanks is the most ranks in one world.
const MaxRanks = 1 << 24

// A Host is a machine that may take ranks.
type Host struct {
	Name           string
	Cores, Threads int
	Busy           int // ranks that run there already
}

// An App asks for the ranks of one program. Apps that share a list share its slots.
type App struct {
	Count   int // 0 for as many as there are slots
	PerHost int // 0 to fill each host's slots
	Hosts   *hostlist.List
}

// A Request asks for the ranks of one world.
type Request struct {
	Apps           []App
	Oversubscribe  bool
	ThreadsAsCores bool
}

// A Cluster is the machines that a Request's lists name.
type Cluster struct {
	Hosts []Host
	Index func(hostlist.Host) int // the place in Hosts of a name
}

// A Plan is where each rank runs.
type Plan struct {
	Hosts    []int // by rank
	AppSizes []int
	Slots    int // in all lists
}

// Place returns the plan for a request, or the reason why there is none.
func Place(request Request, cluster Cluster) (*Plan, error) {
	plan := &Plan{}
	pools := map[*hostlist.List]*pool{}
	for _, app := range request.Apps {
		p := pools[app.Hosts]
		if p == nil {
			p = newPool(app.Hosts, request, cluster)
			pools[app.Hosts] = p
			plan.Slots += p.slots()
		}
		count := p.count(app)
		if count > MaxRanks-len(plan.Hosts) {
			return nil, fmt.Errorf("the job would have more than the limit of %d ranks; check its counts", MaxRanks)
		}
		hosts, err := p.deal(app, count)
		if err != nil {
			return nil, err
		}
		plan.Hosts, plan.AppSizes = append(plan.Hosts, hosts...), append(plan.AppSizes, count)
	}
	return plan, nil
}

// A share is one host's slots in a pool.
type share struct {
	host               int
	slots, limit, used int
	wrapped            int  // ranks dealt in Hydra's way, which use up no slot
	counted            bool // slots is the host's cores or threads
}

func (s *share) free() int { return max(0, s.slots-s.used) }

// A pool is the slots of one host list.
type pool struct {
	Request
	list   *hostlist.List
	hosts  []Host
	shares []*share
	placed int // by this request
}

func newPool(list *hostlist.List, request Request, cluster Cluster) *pool {
	p := &pool{Request: request, list: list, hosts: cluster.Hosts}
	var groups [][]hostlist.Entry
	position := map[int]int{}
	for _, entry := range list.Entries {
		host := cluster.Index(entry.Host)
		if _, seen := position[host]; !seen || list.Style == hostlist.Hydra { // Hydra gives each mention its own turn
			position[host], groups = len(groups), append(groups, nil)
		}
		groups[position[host]] = append(groups[position[host]], entry)
	}
	for _, mentions := range groups {
		s := &share{host: cluster.Index(mentions[0].Host)}
		host := cluster.Hosts[s.host]
		s.slots, s.limit = list.Style.Total(mentions)
		if s.used, s.counted = host.Busy, s.slots == hostlist.AllCores; s.counted {
			if s.slots = host.Cores; request.ThreadsAsCores {
				s.slots = host.Threads
			}
			if s.limit > 0 {
				s.slots = min(s.slots, s.limit)
			}
		}
		p.shares = append(p.shares, s)
	}
	return p
}

func (p *pool) sum(of func(*share) int) (total int) {
	for _, s := range p.shares {
		total += of(s)
	}
	return total
}

func (p *pool) slots() int { return p.sum(func(s *share) int { return s.slots }) }

func (p *pool) count(app App) int {
	switch {
	case app.Count > 0:
		return app.Count
	case app.PerHost > 0:
		return app.PerHost * len(p.shares)
	}
	return max(1, p.sum((*share).free))
}

// deal returns the host of each of an app's ranks.
func (p *pool) deal(app App, count int) ([]int, error) {
	if p.list.Style == hostlist.Hydra {
		return p.wrap(app, count)
	}
	takes, err := p.divide(app, count)
	if err != nil {
		return nil, err
	}
	hosts := make([]int, 0, count)
	for i, s := range p.shares {
		s.used += takes[i]
		hosts = append(hosts, slices.Repeat([]int{s.host}, takes[i])...)
	}
	p.placed += count
	return hosts, nil
}

// wrap goes round the list as often as it takes, from where the last app stopped.
func (p *pool) wrap(app App, count int) ([]int, error) {
	hosts := make([]int, 0, count)
	skip := p.placed
	for i := 0; len(hosts) < count; i++ {
		s := p.shares[i%len(p.shares)]
		turn := s.slots
		if app.PerHost > 0 {
			turn = app.PerHost
		}
		take := min(max(0, turn-skip), count-len(hosts))
		skip = max(0, skip-turn)
		if s.wrapped += take; s.limit > 0 && s.used+s.wrapped > s.limit {
			return nil, p.overLimit(p.placed + count)
		}
		hosts = append(hosts, slices.Repeat([]int{s.host}, take)...)
	}
	p.placed += count
	return hosts, nil
}

// divide returns how many of an app's ranks each share takes.
func (p *pool) divide(app App, count int) ([]int, error) {
	takes, left := make([]int, len(p.shares)), count
	for i, s := range p.shares {
		if takes[i] = min(left, s.free()); app.PerHost > 0 {
			takes[i] = min(left, app.PerHost)
		}
		switch left -= takes[i]; {
		case s.limit > 0 && s.used+takes[i] > s.limit:
			return nil, p.overLimit(s.used + takes[i])
		case takes[i] > s.free() && !p.Oversubscribe:
			return nil, p.tooFewOnHost(s, takes[i])
		}
	}
	switch {
	case left == 0:
		return takes, nil
	case app.PerHost > 0:
		return nil, p.tooFewHosts(app)
	case !p.Oversubscribe:
		return nil, p.tooFewSlots(count)
	}
	if !p.spread(takes, left) {
		return nil, p.overLimit(p.placed + count)
	}
	return takes, nil
}

// spread deals extra ranks evenly, within each host's limit. It reports whether all found room.
func (p *pool) spread(takes []int, extra int) bool {
	for extra > 0 {
		var open []int
		for i, s := range p.shares {
			if s.limit == 0 || s.used+takes[i] < s.limit {
				open = append(open, i)
			}
		}
		if len(open) == 0 {
			return false
		}
		each := max(1, extra/len(open))
		for _, i := range open {
			more := min(each, extra)
			if s := p.shares[i]; s.limit > 0 {
				more = min(more, s.limit-s.used-takes[i])
			}
			takes[i], extra = takes[i]+more, extra-more
		}
	}
	return true
}
