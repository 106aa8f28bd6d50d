package place

import (
	"errors"
	"fmt"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds Place, which runs the steps from a request to a plan.

// An assignment is the host and the CPUs of one rank. A large job has millions, so
// it is kept to four fields, which the compiler can hold in registers.
type assignment struct {
	host     *hostState
	binding  *binding // nil if the rank is not bound
	object   int      // the number of the object that the rank is mapped to
	cpuIndex int      // where on the machine the rank begins; --rank-by finds its object from this
}

// A planner holds the state of one attempt at a plan.
type planner struct {
	Request
	cluster Cluster
	rules   rules

	fillsSlots bool // every slot gets a rank

	hosts       []*hostState // by index in the cluster; nil for a host that no list names
	views       map[*topo.Machine]*view
	pools       map[*hostlist.List]*pool
	assignments []assignment // by rank, except that those of the current app are in the order of mapping
}

// Place returns the plan for a request, or the reason why there is none.
func Place(request Request, cluster Cluster) (*Plan, error) {
	if err := request.Check(); err != nil {
		return nil, err
	}
	rules := rulesFor(request)
	plan, err := attempt(request, cluster, rules)
	// A rank of several cores is kept inside one socket. If the job does not fit in
	// that way, it is tried again with ranks that may cross sockets.
	if _, short := errors.AsType[tooFewCPUs](err); short && request.Mapping.Width > 1 {
		rules.crossSockets = true
		return attempt(request, cluster, rules)
	}
	return plan, err
}

// attempt makes a plan under one set of rules.
func attempt(request Request, cluster Cluster, rules rules) (*Plan, error) {
	p := &planner{
		Request: request,
		cluster: cluster,
		rules:   rules,
		hosts:   make([]*hostState, len(cluster.Hosts)),
		views:   map[*topo.Machine]*view{},
		pools:   map[*hostlist.List]*pool{},
	}
	size, err := p.openPools()
	if err != nil {
		return nil, err
	}
	p.rules.bind = p.rules.bindLevel(request, size)
	p.assignments = make([]assignment, 0, size)

	plan := &Plan{}
	for _, pool := range p.pools {
		plan.Slots += pool.listedSlots
	}
	p.fillsSlots = size >= plan.Slots
	plan.Claim = p.rules.claim(request, p.fillsSlots)
	for _, app := range request.Apps {
		first := len(p.assignments)
		if app.Count == 0 {
			app.Count = max(1, p.defaultCount(app)) // If there is no room, mapping one rank gives the reason.
		}
		if err := p.mapApp(app); err != nil {
			return nil, err
		}
		p.sortByRank(p.assignments[first:])
		plan.AppSizes = append(plan.AppSizes, app.Count)
	}
	if request.isDefault() && !request.bindsBesideGPUs() {
		err = p.bindToShares()
	}
	if err == nil && request.UsesGPUs() {
		err = p.assignGPUs(plan)
	}
	if err != nil {
		return nil, err
	}

	plan.Hosts = make([]int, len(p.assignments))
	plan.CPUs = make([]idset.Set, len(p.assignments))
	for rank, a := range p.assignments {
		plan.Hosts[rank] = a.host.index
		if a.binding != nil {
			plan.CPUs[rank] = a.binding.cpus
		}
	}
	p.addWarnings(plan)
	return plan, nil
}

// openPools makes a pool of each host list. It returns an upper bound on the number of ranks.
func (p *planner) openPools() (size int, err error) {
	for _, app := range p.Apps {
		if p.pools[app.Hosts] == nil {
			pool, err := p.newPool(app.Hosts)
			if err != nil {
				return 0, err
			}
			p.pools[app.Hosts] = pool
		}
		count := app.Count
		if count == 0 {
			count = p.defaultCount(app)
		}
		if count > MaxRanks-size {
			return 0, fmt.Errorf("the job would have more than the limit of %d ranks; check its counts", MaxRanks)
		}
		size += count
	}
	return size, nil
}
