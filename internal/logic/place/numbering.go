package place

import (
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file gives mapped ranks their numbers, as --rank-by asks.

// sortByRank takes one app's assignments in the order of mapping, and puts them in
// the order of their ranks.
//
// Each numbering is an order by a few keys, of which the first counts most:
//
//	host by host    host
//	fill            host, object
//	cycle hosts     cycle on the host, host
//	span            cycle on the object, host, object
//	cycle objects   host, cycle on the object, object
//
// A rank's cycle is the number of ranks before it on its host or object. Stable
// sorts apply the keys from the last to the first.
func (p *planner) sortByRank(assignments []assignment) {
	numbering := p.rules.numbering
	if numbering == AsPlaced {
		return
	}
	if level := p.Ranking.Level; level != topo.Host && p.LAMA == nil {
		for i, a := range assignments {
			assignments[i].object, _ = a.host.At(level, a.cpuIndex)
		}
		// An unbound rank is on no object smaller than the one that it is mapped to, so
		// there is nothing to cycle through.
		if numbering == CycleObjects && p.rules.bind == topo.Host && level > p.rules.level {
			numbering = Fill
		}
	}
	byHost := func(i int) int { return assignments[i].host.order }
	if numbering.goesByObject() {
		countingSort(assignments, func(i int) int { return assignments[i].object })
	}
	countingSort(assignments, byHost)
	if numbering == HostByHost || numbering == Fill {
		return
	}
	cycles := countCycles(assignments, numbering.goesByObject())
	countingSort(assignments, func(i int) int { return int(cycles[i]) })
	if numbering == CycleObjects {
		countingSort(assignments, byHost)
	}
}

// countCycles numbers the assignments of each host, or of each object, from 0. They must be sorted by those.
func countCycles(assignments []assignment, perObject bool) []int32 {
	cycles := make([]int32, len(assignments))
	for i := 1; i < len(assignments); i++ {
		previous, a := &assignments[i-1], &assignments[i]
		if a.host == previous.host && (!perObject || a.object == previous.object) {
			cycles[i] = cycles[i-1] + 1
		}
	}
	return cycles
}

// countingSort is a stable sort that takes linear time. key takes an index in the
// unsorted assignments, and must return a small number that is not negative.
func countingSort(assignments []assignment, key func(i int) int) {
	maxKey := 0
	isSorted := true
	for i := range assignments {
		k := key(i)
		isSorted = isSorted && k >= maxKey
		maxKey = max(maxKey, k)
	}
	if isSorted {
		return
	}
	starts := make([]int32, maxKey+2) // by key: where its next assignment goes
	for i := range assignments {
		starts[key(i)+1]++
	}
	for k := range maxKey {
		starts[k+1] += starts[k]
	}
	sorted := make([]assignment, len(assignments))
	for i, a := range assignments {
		k := key(i)
		sorted[starts[k]] = a
		starts[k]++
	}
	copy(assignments, sorted)
}
