package place

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file tracks the units that are in use on a host, and takes free ones for a rank.

// A hostState is a host while ranks are mapped to it. All pools that name the host share it.
type hostState struct {
	*view
	info  Host
	index int // in the cluster
	order int // sorts the hosts by when they got their first rank; 0 if it has none
	ranks int // of this request

	promised int // the ranks that earlier pools will put on its GPUs

	userSets   []idset.Set // those of Binding.Sets that its ranks get
	used       []bool      // by unit
	nextObject int         // the position in objectOrder, modulo its length, of the object to try next
	unbound    bool        // the default binding is dropped here, because the ranks outnumber the units
}

// host returns the state of the host at an index of the cluster, and makes it on first use.
func (p *planner) host(index int) *hostState {
	if p.hosts[index] == nil {
		info := p.cluster.Hosts[index]
		if p.views[info.Machine] == nil {
			p.views[info.Machine] = newView(info.Machine, p.rules.unit)
		}
		v := p.views[info.Machine]
		p.hosts[index] = &hostState{view: v, info: info, index: index, used: make([]bool, v.Count(v.unit))}
	}
	return p.hosts[index]
}

// appendFree appends unused units of o to units, until there are n. It takes
// performance cores first, and only units that accept admits.
func (h *hostState) appendFree(units []int, o topo.Object, n int, accept func(unit int) bool) []int {
	first, end := h.Touching(h.unit, o)
	for _, slow := range []bool{false, true} {
		for unit := first; unit < end && len(units) < n; unit++ {
			if !h.used[unit] && h.slow[unit] == slow && accept(unit) {
				units = append(units, unit)
			}
		}
		if len(h.Slow) == 0 {
			break
		}
	}
	return units
}

// freeUnits returns n unused units of o, or nil if there are fewer.
func (h *hostState) freeUnits(o topo.Object, n int) []int {
	units := h.appendFree(nil, o, n, func(int) bool { return true })
	if len(units) < n {
		return nil
	}
	return units
}

// takeUnits uses up one rank's units inside o, and binds the rank. It reports false
// if too few are free. A rank that is not bound uses up nothing.
func (p *planner) takeUnits(h *hostState, o topo.Object) (assignment, bool) {
	switch {
	case p.rules.bind == topo.Host || h.unbound:
		return assignment{host: h, cpuIndex: o.Lo}, true
	case p.rules.width > 1:
		return p.takeSeveralUnits(h, o)
	}
	return h.takeOneUnit(o, p.rules.bind)
}

// takeOneUnit binds a rank to the object of level bind that holds the first free unit of o.
func (h *hostState) takeOneUnit(o topo.Object, bind topo.Level) (assignment, bool) {
	var buffer [1]int // This keeps the search from allocating.
	found := h.appendFree(buffer[:0], o, 1, func(unit int) bool { return h.bindAround(unit, bind) != nil })
	if len(found) == 0 {
		return assignment{}, false
	}
	unit := found[0]
	h.used[unit] = true
	return assignment{host: h, cpuIndex: h.firstCPUIndex(unit), binding: h.bindAround(unit, bind)}, true
}

// takeSeveralUnits binds a rank to as many free units of o as its width asks for.
func (p *planner) takeSeveralUnits(h *hostState, o topo.Object) (assignment, bool) {
	candidates := []topo.Object{o}
	if p.rules.level == topo.Host && !p.rules.crossSockets && !p.rules.hydra && h.Count(topo.Socket) > 0 {
		candidates = h.Objects[topo.Socket]
	}
	for _, candidate := range candidates {
		units := h.freeUnits(candidate, p.rules.width)
		if units == nil {
			continue
		}
		slices.Sort(units)
		for _, unit := range units {
			h.used[unit] = true
		}
		// A rank uses up its whole stride, but --bind-to says how much of that it is bound to.
		if p.Binding.Given {
			units = units[:max(1, p.Mapping.Width)]
		}
		return assignment{host: h, cpuIndex: h.firstCPUIndex(units[0]), binding: h.bindToUnits(units)}, true
	}
	return assignment{}, false
}
