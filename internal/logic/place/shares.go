package place

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// shareEvenly binds the ranks of each host to even shares of its cores, in the order of their numbers.
func (p *placer) shareEvenly() {
	dealt := make([]int, len(p.sites))
	for i, s := range p.seats {
		switch n, host, next := s.site.ranks, s.site.host, dealt[s.site.number]; {
		case host.Busy > 0: // ranks that run there already have all the shares
		case n == len(host.Shares):
			p.seats[i].binding = s.site.bindToCPUs(host.Shares[next])
		case n > 1 && n <= s.site.Count(p.unit):
			p.seats[i].binding = s.site.evenShares(n)[next]
		}
		dealt[s.site.number]++
	}
}

// bindToCPUs returns nil if none of cpus is granted.
func (v *view) bindToCPUs(cpus idset.Set) *binding {
	if cpus = cpus.Intersect(v.Granted); len(cpus) == 0 {
		return nil
	}
	return &binding{cpus, v.Holding(cpus)[v.unit]}
}

// evenShares returns n shares. Efficiency cores go only to ranks that find no performance core.
func (v *view) evenShares(n int) []*binding {
	if v.shares[n] == nil {
		var fast, slow []int
		for unit, isSlow := range v.slow {
			if isSlow {
				slow = append(slow, unit)
			} else {
				fast = append(fast, unit)
			}
		}
		for _, units := range slices.Concat(v.split(fast, min(n, len(fast))), v.split(slow, max(0, n-len(fast)))) {
			v.shares[n] = append(v.shares[n], v.bindToUnits(units))
		}
	}
	return v.shares[n]
}

// split cuts units into n stretches. A stretch lies inside a socket or NUMA node, or is made of whole ones.
func (v *view) split(units []int, n int) (shares [][]int) {
	if n <= 1 {
		return [][]int{units}[:n]
	}
	parts := v.parts(units)
	if n < len(parts) {
		return gather(parts, n)
	}
	for i, ranks := range apportion(parts, n) {
		shares = append(shares, v.split(parts[i], ranks)...)
	}
	return shares
}

// parts cuts units at the widest boundary that runs through them.
func (v *view) parts(units []int) (best [][]int) {
	for _, level := range []topo.Level{topo.Socket, topo.NUMA, topo.Core, topo.Thread} {
		var parts [][]int
		last, start := 0, 0
		for i, unit := range units {
			// Units that lie in no object of the level form a part with their neighbours.
			first, end := v.Touching(level, v.Objects[v.unit][unit])
			if i > 0 && first+end != last {
				parts, start = append(parts, units[start:i]), i
			}
			last = first + end
		}
		if parts = append(parts, units[start:]); len(parts) > 1 && (best == nil || len(parts) < len(best)) {
			best = parts
		}
	}
	return best
}

// gather joins neighbouring parts into n shares, as even as can be.
func gather(parts [][]int, n int) (shares [][]int) {
	left := 0
	for _, part := range parts {
		left += len(part)
	}
	for ; n > 0; n-- {
		share := slices.Clone(parts[0])
		// A part joins while at least half of it is within an even share.
		for parts = parts[1:]; len(parts) >= n && (2*len(share)+len(parts[0]))*n <= 2*left; parts = parts[1:] {
			share = append(share, parts[0]...)
		}
		shares, left = append(shares, share), left-len(share)
	}
	return shares
}

// apportion gives each part at least one of n ranks, so that the smallest share is as large as can be.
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
