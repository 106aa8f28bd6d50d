package place

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds the default binding, which divides a host's cores evenly among its ranks.

// bindToShares gives the ranks of each host one share each, in the order of their numbers.
func (p *planner) bindToShares() error {
	unused := make([][]*binding, len(p.hosts)) // by host: the shares that no rank has yet
	for i, h := range p.hosts {
		if h == nil || h.ranks == 0 || h.info.Busy > 0 { // The ranks that run there already have all the shares.
			continue
		}
		if domains, exist := p.domainsOn(h); !exist {
			unused[i] = h.defaultBindings()
		} else if err := h.checkDomains(domains); err != nil {
			return err
		} else {
			unused[i] = h.domainBindings(domains, h.ranks)
		}
	}
	for rank := range p.assignments {
		a := &p.assignments[rank]
		if shares := unused[a.host.index]; len(shares) > 0 {
			a.binding = shares[0]
			unused[a.host.index] = shares[1:]
		}
	}
	return nil
}

// defaultBindings returns a share for each of the host's ranks, or nil if they stay
// unbound. If a scheduler has chosen CPUs for exactly that many ranks, those are the shares.
// Otherwise a host's only rank stays unbound, and so do ranks that outnumber its units.
func (h *hostState) defaultBindings() (shares []*binding) {
	switch {
	case h.ranks == len(h.info.Shares):
		for _, cpus := range h.info.Shares {
			shares = append(shares, h.bindToCPUs(cpus))
		}
	case h.ranks > 1 && h.ranks <= h.Count(h.unit):
		shares = h.evenShares(h.ranks)
	}
	return shares
}

// evenShares returns n shares of the whole host.
func (v *view) evenShares(n int) []*binding {
	if v.shares[n] == nil {
		v.shares[n] = v.divide(slices.Collect(idset.Range(0, len(v.slow)-1).All()), n)
	}
	return v.shares[n]
}

// divide makes n shares of at least as many units. Efficiency cores go only to ranks for which no performance core
// is left.
func (v *view) divide(units []int, n int) (shares []*binding) {
	var fast, slow []int
	for _, unit := range units {
		if v.slow[unit] {
			slow = append(slow, unit)
		} else {
			fast = append(fast, unit)
		}
	}
	onFast := min(n, len(fast))
	for _, share := range slices.Concat(v.split(fast, onFast), v.split(slow, n-onFast)) {
		shares = append(shares, v.bindToUnits(share))
	}
	return shares
}

// split divides units into n shares, each of which lies inside one socket or NUMA
// node, or is made of whole ones. It cuts the units into parts at their outermost
// boundary. If there are more parts than shares, it joins parts. Otherwise it gives
// each part some of the shares, and splits that part in the same way.
func (v *view) split(units []int, n int) (shares [][]int) {
	switch n {
	case 0:
		return nil
	case 1:
		return [][]int{units}
	}
	parts := v.outermostParts(units)
	if n < len(parts) {
		return joinParts(parts, n)
	}
	for i, ranks := range apportion(parts, n) {
		shares = append(shares, v.split(parts[i], ranks)...)
	}
	return shares
}

// outermostParts cuts units at the level that gives the fewest parts, but more than
// one. That may be sockets or NUMA nodes, since either may hold the other.
func (v *view) outermostParts(units []int) (best [][]int) {
	for _, level := range []topo.Level{topo.Socket, topo.NUMA, topo.Core, topo.Thread} {
		if parts := v.cutAt(level, units); len(parts) > 1 && (best == nil || len(parts) < len(best)) {
			best = parts
		}
	}
	return best
}

// cutAt cuts units at the boundaries of a level's objects. Consecutive units that lie in no object form one part.
func (v *view) cutAt(level topo.Level, units []int) (parts [][]int) {
	start := 0
	var previousFirst, previousEnd int
	for i, unit := range units {
		first, end := v.Touching(level, v.Objects[v.unit][unit])
		if i > 0 && (first != previousFirst || end != previousEnd) {
			parts = append(parts, units[start:i])
			start = i
		}
		previousFirst, previousEnd = first, end
	}
	return append(parts, units[start:])
}

// joinParts joins neighbouring parts into n shares of about the same size.
func joinParts(parts [][]int, n int) (shares [][]int) {
	unitsLeft := 0
	for _, part := range parts {
		unitsLeft += len(part)
	}
	for sharesLeft := n; sharesLeft > 0; sharesLeft-- {
		share := slices.Clone(parts[0])
		parts = parts[1:]
		// Each later share needs a part. Beyond that, the next part joins this share if at
		// least half of it lies within the even size, unitsLeft/sharesLeft.
		for len(parts) >= sharesLeft && (2*len(share)+len(parts[0]))*sharesLeft <= 2*unitsLeft {
			share = append(share, parts[0]...)
			parts = parts[1:]
		}
		shares = append(shares, share)
		unitsLeft -= len(share)
	}
	return shares
}

// apportion returns how many of n ranks each part gets. Each gets one, and every
// further rank goes to the part whose shares would then be the largest.
func apportion(parts [][]int, n int) []int {
	ranks := slices.Repeat([]int{1}, len(parts))
	for range n - len(parts) {
		best := 0
		for i, part := range parts {
			if len(part)*(ranks[best]+1) > len(parts[best])*(ranks[i]+1) {
				best = i
			}
		}
		ranks[best]++
	}
	return ranks
}
