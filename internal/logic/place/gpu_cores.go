package place

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file binds ranks beside the GPUs that they were given.

// A coreGroup is those ranks of a host whose GPUs have the same CPUs beside them.
type coreGroup struct {
	ranks   []int       // local ones
	regions []idset.Set // of units, each of which holds the one before: from those beside the GPUs to the whole host
	reach   int         // the index of the widest region that the group takes units from
	units   []int       // those that it has been dealt, the nearest first
}

// regionOf returns the index of the narrowest region that holds a unit.
func (g *coreGroup) regionOf(unit int) int {
	return slices.IndexFunc(g.regions, func(region idset.Set) bool { return region.Has(unit) })
}

func compareUnitsPerRank(a, b *coreGroup) int {
	return len(a.units)*len(b.ranks) - len(b.units)*len(a.ranks)
}

// bindBesideGPUs returns a binding for each local rank, which is nil for one that stays unbound.
func (p *planner) bindBesideGPUs(h *hostState, gpus [][]int) ([]*binding, error) {
	bindings := make([]*binding, len(gpus))
	takesShare := p.bindingIsDefault()
	if p.Binding.Given && p.Binding.Level == topo.Host || takesShare && len(gpus) > len(h.CPUs) {
		return bindings, nil
	}
	if units := h.Count(h.unit); !takesShare && len(gpus)*p.rules.width > units && !p.rules.overload ||
		p.rules.width > units {
		return nil, fmt.Errorf("there is no room on %s for %s of %s each, since the job has %d there; "+
			"ask for fewer, or let ranks share with --bind-to %s:overload-allowed", h.info.Name,
			words.Count(len(gpus), "rank"), words.Count(p.rules.width, h.unit.String()), units, bindName(h.unit))
	}
	groups := h.coreGroups(gpus)
	h.dealUnits(groups, p.lacksCPUs(h))
	for _, g := range groups {
		if len(g.units) == 0 { // The groups outnumber the units.
			g.units = slices.Collect(g.regions[g.reach].All())
		}
		own := h.shareUnits(g.units, len(g.ranks))
		if !takesShare {
			own = p.bindAsAsked(h, g)
		}
		for i, rank := range g.ranks {
			if own[i] == nil {
				return nil, h.lacksLevel(p.Binding.Level)
			}
			bindings[rank] = own[i]
		}
	}
	return bindings, p.checkLocality(h, gpus, bindings)
}

// lacksCPUs returns the test for a group that has been dealt too few units. A share should have a CPU for each OpenMP
// thread, and as many as the scheduler has allotted to a task, if the host has that many.
func (p *planner) lacksCPUs(h *hostState) func(*coreGroup) bool {
	if !p.bindingIsDefault() {
		return func(g *coreGroup) bool { return len(g.units) < len(g.ranks)*p.rules.width }
	}
	threads := 1
	for _, app := range p.Apps {
		for _, wanted := range []int{app.Threads, p.TaskSize.CPUs} {
			if wanted*h.ranks <= len(h.CPUs) {
				threads = max(threads, wanted)
			}
		}
	}
	return func(g *coreGroup) bool { return len(h.cpusOf(g.units)) < len(g.ranks)*threads }
}

// cpusOf lists the CPUs of some units, in their order.
func (v *view) cpusOf(units []int) (cpus []int) {
	for _, unit := range units {
		o := v.Objects[v.unit][unit]
		cpus = append(cpus, v.CPUs[o.Lo:o.Hi]...)
	}
	return cpus
}

func (v *view) coreGroups(gpus [][]int) (groups []*coreGroup) {
	ranks := slices.Collect(idset.Range(0, len(gpus)-1).All())
	for _, part := range partition(ranks, func(rank int) string { return unionOver(gpus[rank], v.nearCPUs).String() }) {
		own := gpus[part[0]]
		near := unionOver(own, v.nearCPUs)
		// A rank with GPUs in several places also gets the cores around them that are beside no other GPU.
		home := near.Union(v.locality(own).Without(unionOver(v.gpus, v.nearCPUs)))
		g := &coreGroup{ranks: part, reach: 1}
		nodes, sockets := home.Union(unionOver(own, v.numaCPUs)), home.Union(unionOver(own, v.socketCPUs))
		for _, cpus := range []idset.Set{near, home, nodes, sockets, v.Granted} {
			g.regions = append(g.regions, idset.Of(v.Holding(cpus)[v.unit]...))
		}
		groups = append(groups, g)
	}
	return groups
}

func unionOver(gpus []int, cpusOf func(gpu int) idset.Set) (cpus idset.Set) {
	for _, gpu := range gpus {
		cpus = cpus.Union(cpusOf(gpu))
	}
	return cpus
}

// locality returns the CPUs beside some GPUs. If those differ between the GPUs, it returns the CPUs of the smallest
// NUMA node, socket or host that holds them all.
func (v *view) locality(gpus []int) idset.Set {
	near := unionOver(gpus, v.nearCPUs)
	if !slices.ContainsFunc(gpus, func(gpu int) bool { return !slices.Equal(v.nearCPUs(gpu), near) }) {
		return near
	}
	best, holding := v.whole.Whole(), v.whole.Holding(near)
	for _, level := range []topo.Level{topo.Socket, topo.NUMA} {
		if numbers := holding[level]; len(numbers) == 1 && v.whole.Objects[level][numbers[0]].Len() < best.Len() {
			best = v.whole.Objects[level][numbers[0]]
		}
	}
	return v.whole.Set(best).Union(near)
}

// dealUnits divides the units among the groups. One that gets too few reaches further, and they are dealt again.
func (v *view) dealUnits(groups []*coreGroup, lacksCPUs func(*coreGroup) bool) {
	for hasWidened := true; hasWidened; {
		v.dealOnce(groups)
		hasWidened = false
		for _, g := range groups {
			if g.reach+1 < len(g.regions) && lacksCPUs(g) {
				g.reach++
				hasWidened = true
			}
		}
	}
	gatherUnits(groups)
}

// gatherUnits lets groups exchange units that are equally near to them all, so that each has its own side by side.
func gatherUnits(groups []*coreGroup) {
	owners := map[int]int{} // by unit: an index in groups
	for i, g := range groups {
		for _, unit := range g.units {
			owners[unit] = i
		}
		g.units = nil
	}
	nearness := func(unit int) (key string) {
		for _, g := range groups {
			key += strconv.Itoa(g.regionOf(unit))
		}
		return key
	}
	for _, alike := range partition(slices.Sorted(maps.Keys(owners)), nearness) {
		byOwner := slices.SortedFunc(slices.Values(alike), func(a, b int) int { return owners[a] - owners[b] })
		for i, unit := range alike {
			g := groups[owners[byOwner[i]]]
			g.units = append(g.units, unit)
		}
	}
	for _, g := range groups {
		slices.SortFunc(g.units, func(a, b int) int { return cmp.Or(g.regionOf(a)-g.regionOf(b), a-b) })
	}
}

// dealOnce gives one unit after another to the group that has the fewest for each rank.
func (v *view) dealOnce(groups []*coreGroup) {
	demand := make([]int, v.Count(v.unit)) // by unit: the groups that can take it
	for _, g := range groups {
		for unit := range g.regions[g.reach].All() {
			demand[unit]++
		}
	}
	wishes := map[*coreGroup][]int{}
	for _, g := range groups {
		g.units = nil
		wishes[g] = slices.SortedStableFunc(g.regions[g.reach].All(), func(a, b int) int {
			return cmp.Or(g.regionOf(a)-g.regionOf(b), demand[a]-demand[b])
		})
	}
	isTaken := make([]bool, len(demand))
	// Among groups that are level, those go first that have not had to reach further.
	open := slices.SortedStableFunc(slices.Values(groups), func(a, b *coreGroup) int { return a.reach - b.reach })
	for len(open) > 0 {
		g := slices.MinFunc(open, compareUnitsPerRank)
		next := slices.IndexFunc(wishes[g], func(unit int) bool { return !isTaken[unit] })
		if next < 0 {
			open = slices.DeleteFunc(open, func(other *coreGroup) bool { return other == g })
			continue
		}
		unit := wishes[g][next]
		g.units, wishes[g], isTaken[unit] = append(g.units, unit), wishes[g][next+1:], true
	}
}

// shareUnits makes n even shares. If the units are too few, the shares are made of their hardware threads.
func (v *view) shareUnits(units []int, n int) (shares []*binding) {
	units = slices.Sorted(slices.Values(units))
	if n <= len(units) {
		return v.divide(units, n)
	}
	cpus := v.cpusOf(units)
	for i := range n {
		first := i * len(cpus) / n
		shares = append(shares, v.bindToCPUs(idset.Of(cpus[first:max(first+1, (i+1)*len(cpus)/n)]...)))
	}
	return shares
}

// bindAsAsked follows --bind-to and PE within a group's units. A binding is nil if the host has no such object there.
func (p *planner) bindAsAsked(h *hostState, g *coreGroup) (bindings []*binding) {
	for i := range g.ranks {
		if p.Binding.Given && p.rules.width == 1 && p.Binding.Level < h.unit {
			bindings = append(bindings, h.bindAround(g.units[i*len(g.units)/len(g.ranks)], p.Binding.Level))
			continue
		}
		var units []int
		for k := range p.rules.width {
			units = append(units, g.units[(i*p.rules.width+k)%len(g.units)])
		}
		slices.Sort(units)
		bindings = append(bindings, h.bindToUnits(slices.Compact(units)))
	}
	return bindings
}

// checkLocality refuses, as PRRTE does, to map by device and then bind to more than the CPUs beside the device.
func (p *planner) checkLocality(h *hostState, gpus [][]int, bindings []*binding) error {
	if p.Mapping.Pattern != ByDevice || !p.Binding.Given || p.Binding.Level >= topo.Core {
		return nil
	}
	for rank, b := range bindings {
		locality := h.locality(gpus[rank])
		if len(b.cpus.Intersect(locality)) > 0 && len(b.cpus.Without(locality)) > 0 {
			return fmt.Errorf("a %v of %s is wider than the CPUs beside %s, which are %v; "+
				"bind to something smaller, or leave out --bind-to",
				p.Binding.Level, h.info.Name, words.Numbered("GPU", idset.Of(gpus[rank]...)), locality)
		}
	}
	return nil
}
