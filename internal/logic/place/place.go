// Package place decides the host and the CPUs of each rank. It does no I/O.
//
// Every syntax goes through the same steps. A pattern deals ranks to hosts,
// within their slots, and to objects on them. Each rank is bound as it lands.
// Then the ranks are numbered. Every loop places a rank or ends, so a request
// gets a plan or a reason.
package place

import (
	"errors"
	"fmt"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// MaxRanks is the most ranks in one world.
const MaxRanks = 1 << 24

// A Host is a machine that may take ranks.
type Host struct {
	Name    string
	Machine *topo.Machine // with at least one CPU granted
	Busy    int           // ranks that run there already
	Local   bool          // the launcher runs there

	Shares []idset.Set // the CPUs that a scheduler has chosen for each slot
	Advice string      // how to get a core for each slot from the scheduler, where some lack one
}

// An App asks for the ranks of one program. Apps that share a list share its slots.
type App struct {
	Count   int // 0 for as many as there is room for
	PerHost int // 0 to fill each host's slots
	Hosts   *hostlist.List
	Lines   []hostlist.Host // the hosts of InSequence, one for each rank
	Threads int             // its OMP_NUM_THREADS; 0 if it has none
}

// A Request asks for the ranks of one world.
type Request struct {
	Apps []App
	Policy
	Oversubscribe   bool
	NoOversubscribe bool // it was forbidden, and not only not asked for
	ThreadsAsCores  bool

	// MoreSlots returns the line that asks the scheduler for enough. It is nil outside an allocation.
	MoreSlots func(Shortage) string
}

// A Shortage is a request for more ranks than there are slots.
type Shortage struct {
	Ranks, Slots int
	PerHost      int // 0 if the ranks may be spread in any way
	Cores        int // of one host, granted or not
}

// A Cluster is the machines that a Request's lists name.
type Cluster struct {
	Hosts []Host
	Index func(hostlist.Host) int // the place in Hosts of a name, or -1
}

// A Claim is how a plan's cores stand to those of other jobs.
type Claim int

// The claims.
const (
	NoClaim Claim = iota
	Fixed         // the cores were named outright
	Movable       // any cores will do that no other job has claimed
)

// A Plan is where each rank runs.
type Plan struct {
	Hosts    []int       // by rank
	CPUs     []idset.Set // by rank; nil for one that is not bound
	AppSizes []int
	Slots    int // in all lists
	Claim    Claim
	Crowded  map[int]bool // the hosts on which ranks must take turns at a CPU
	Warnings []string
}

// A seat is one placed rank.
type seat struct {
	site    *site
	object  int // the number of the object that it is mapped to
	place   int // where on the machine it is: the place of a thread
	binding *binding
}

// A placer holds the state of one attempt at a plan.
type placer struct {
	Request
	Cluster
	rules
	sites []*site
	views map[*topo.Machine]*view
	pools map[*hostlist.List]*pool
	walks map[*pool]*walk
	seats []seat
}

// Place returns the plan for a request, or the reason why there is none.
func Place(request Request, cluster Cluster) (*Plan, error) {
	if err := request.Check(); err != nil {
		return nil, err
	}
	plan, err := attempt(request, cluster, true)
	if _, short := errors.AsType[tooFewCPUs](err); short && request.Mapping.Width > 1 {
		return attempt(request, cluster, false) // ranks that straddle sockets are better than none
	}
	return plan, err
}

func attempt(request Request, cluster Cluster, withinSockets bool) (*Plan, error) {
	p := &placer{
		Request: request, Cluster: cluster, rules: rulesFor(request), sites: make([]*site, len(cluster.Hosts)),
		views: map[*topo.Machine]*view{}, pools: map[*hostlist.List]*pool{}, walks: map[*pool]*walk{},
	}
	p.withinSockets = withinSockets
	if err := p.prepare(); err != nil {
		return nil, err
	}
	plan := &Plan{Claim: p.claim()}
	for _, pool := range p.pools {
		plan.Slots += pool.sum(func(s *share) int { return s.slots })
	}
	for _, app := range request.Apps {
		first := len(p.seats)
		if app.Count == 0 {
			app.Count = max(1, p.room(app))
		}
		if err := p.deal(app); err != nil {
			return nil, err
		}
		p.number(p.seats[first:])
		plan.AppSizes = append(plan.AppSizes, app.Count)
	}
	if request.isDefault() {
		p.shareEvenly()
	}
	plan.Hosts, plan.CPUs = make([]int, len(p.seats)), make([]idset.Set, len(p.seats))
	for rank, s := range p.seats {
		if plan.Hosts[rank] = s.site.number; s.binding != nil {
			plan.CPUs[rank] = s.binding.cpus
		}
	}
	p.inspect(plan)
	return plan, nil
}

// prepare opens the apps' pools, and settles the rules that depend on the job's size.
func (p *placer) prepare() (err error) {
	total := 0
	for _, app := range p.Apps {
		if p.pools[app.Hosts] == nil {
			if p.pools[app.Hosts], err = p.newPool(app.Hosts); err != nil {
				return err
			}
		}
		most := app.Count
		if most == 0 {
			most = p.room(app)
		}
		if most > MaxRanks-total {
			return fmt.Errorf("the job would have more than the limit of %d ranks; check its counts", MaxRanks)
		}
		total += most
	}
	p.settleBinding(total)
	p.seats = make([]seat, 0, total)
	return nil
}

// rules are a request's options with their defaults filled in, as in Open MPI 5.
type rules struct {
	pattern   Pattern
	level     topo.Level // that is mapped by
	bind      topo.Level // Host for none
	unit      topo.Level // what a rank uses up: a core or a thread
	width     int        // in units
	numbering Numbering

	hydra         bool // the hosts are in Hydra's form, so its ways hold
	overload      bool
	withinSockets bool // a rank's units may not straddle sockets
}

func rulesFor(request Request) rules {
	m, b := request.Mapping, request.Binding
	r := rules{pattern: m.Pattern, level: m.Level, bind: b.Level, unit: topo.Core, width: max(1, m.Width, m.Stride), numbering: request.Ranking.Numbering}
	first := request.Apps[0]
	r.hydra = request.Wraps(first.Hosts)
	r.overload = b.Overload || r.hydra
	if r.pattern == Unmapped {
		if r.pattern = BySlot; b.Level != topo.Host && m.Width <= 1 && m.List == nil && (first.PerHost == 0 || r.hydra) {
			r.pattern, r.level = ByObject, b.Level
		}
	}
	if request.ThreadsAsCores && (m.Width <= 1 || b.Level != topo.Core) || r.level == topo.Thread || b.Level == topo.Thread {
		r.unit = topo.Thread
	}
	if request.LAMA != nil {
		if lama, _ := request.LAMA.complete(request.Policy); request.ThreadsAsCores || lama.bind == topo.Thread {
			r.unit = topo.Thread
		} else {
			r.unit = topo.Core
		}
	}
	switch {
	case r.numbering != Unranked && r.pattern < InSequence:
	case r.hydra || r.pattern >= InSequence:
		r.numbering = AsPlaced
	case r.pattern == ByNode:
		r.numbering = RoundHosts
	case r.pattern != ByObject || b.Level != topo.Host && isWider(b.Level, r.level): // the latter runs only in Open MPI 4, which numbers so
		r.numbering = HostByHost
	case m.Span:
		r.numbering = Span
	default:
		r.numbering = Fill
	}
	return r
}

// isWider has Open MPI's fixed order of levels, in which sockets hold NUMA nodes.
func isWider(a, b topo.Level) bool {
	if a+b == topo.NUMA+topo.Socket && a != topo.Host && b != topo.Host {
		return a == topo.Socket
	}
	return a < b
}

func (p *placer) settleBinding(ranks int) {
	switch {
	case p.Binding.Given || p.isDefault() || p.LAMA != nil:
	case p.Mapping.Width > 0 || p.Mapping.Stride > 0 || p.Mapping.List != nil:
		p.bind = p.unit
	case p.Oversubscribe && !p.hydra:
	case p.level != topo.Host:
		p.bind = p.level
	case ranks <= 2:
		p.bind = p.unit
	default:
		p.bind = topo.NUMA
	}
}

func (p *placer) claim() Claim {
	bind := p.bind
	if p.LAMA != nil {
		lama, _ := p.LAMA.complete(p.Policy)
		bind = lama.bind
	}
	switch {
	case p.pattern == ByRankfile || p.Mapping.List != nil || len(p.Binding.Sets) > 0:
		return Fixed
	case bind >= topo.Core:
		return Movable
	}
	return NoClaim
}
