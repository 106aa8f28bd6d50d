package topo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file turns what any source has found into a Machine.

// A builder collects the CPUs and objects of a machine.
type builder struct {
	cpus   []int               // in logical order by the time that build is called
	groups [Levels][]idset.Set // the CPUs of each object, in any order
	slow   idset.Set           // the CPUs of efficiency cores
}

// add records one object.
func (b *builder) add(level Level, cpus idset.Set) error {
	if len(b.groups[level]) >= MaxCPUs {
		return fmt.Errorf("it has more than the limit of %d %vs", MaxCPUs, level)
	}
	b.groups[level] = append(b.groups[level], cpus)
	return nil
}

// owners returns, by CPU, the group of a level that holds it, or nil. Where groups
// overlap, the smallest one owns the CPU. A GPU's memory node, which lists the CPUs
// of several NUMA nodes, therefore owns none.
func (b *builder) owners(level Level) []*idset.Set {
	groups := slices.Clone(b.groups[level])
	slices.SortStableFunc(groups, func(x, y idset.Set) int { return cmp.Compare(x.Len(), y.Len()) })
	owners := make([]*idset.Set, slices.Max(b.cpus)+1)
	for i, group := range groups {
		for cpu := range group.Intersect(idset.Range(0, len(owners)-1)).All() {
			if owners[cpu] == nil {
				owners[cpu] = &groups[i]
			}
		}
	}
	return owners
}

// sort puts the CPUs in hwloc's logical order, in which the children of each object
// are ordered by their lowest CPUs. A CPU's sort key is the lowest CPU of each
// object around it, from the largest object inward, and then its own number.
func (b *builder) sort() {
	ancestors := make(map[int][]idset.Set, len(b.cpus))
	for level := NUMA; level < Thread; level++ {
		owners := b.owners(level)
		for _, cpu := range b.cpus {
			if owners[cpu] != nil {
				ancestors[cpu] = append(ancestors[cpu], *owners[cpu])
			}
		}
	}
	keys := make(map[int][]int, len(b.cpus))
	for _, cpu := range b.cpus {
		slices.SortFunc(ancestors[cpu], func(x, y idset.Set) int { return cmp.Compare(y.Len(), x.Len()) })
		for _, group := range slices.CompactFunc(ancestors[cpu], slices.Equal) {
			keys[cpu] = append(keys[cpu], group[0].Lo)
		}
		keys[cpu] = append(keys[cpu], cpu)
	}
	slices.SortFunc(b.cpus, func(x, y int) int { return slices.Compare(keys[x], keys[y]) })
}

// build makes an object of each run of consecutive CPUs that have the same owner.
// It fills the gaps that callers cannot work with: a CPU that is in no core becomes
// a core, and a machine that has no NUMA node becomes one.
func (b *builder) build() (*Machine, error) {
	all := idset.Of(b.cpus...)
	switch {
	case len(b.cpus) == 0:
		return nil, errors.New("it has no CPU")
	case all.Len() < len(b.cpus):
		return nil, errors.New("it gives two hardware threads the same number")
	}
	m := &Machine{CPUs: b.cpus, Granted: all, Slow: b.slow.Intersect(all)}
	for level := NUMA; level < Levels; level++ {
		owners := b.owners(level)
		for index, cpu := range b.cpus {
			switch owner := owners[cpu]; {
			case owner != nil && index > 0 && owner == owners[b.cpus[index-1]]:
				m.Objects[level][m.Count(level)-1].Hi++
			case owner != nil || level >= Core:
				m.Objects[level] = append(m.Objects[level], Object{index, index + 1})
			}
		}
	}
	m.Objects[Host] = []Object{m.Whole()}
	if m.Count(NUMA) == 0 {
		m.Objects[NUMA] = m.Objects[Host]
	}
	return m, nil
}

// cpusBySpeed groups CPUs by one measure of their speed. A speed of 0 is unknown.
type cpusBySpeed map[int]idset.Set

// slow returns the CPUs that are clearly slower than the fastest. A difference of a
// few percent does not count, since it only marks the cores that a chip favours for turbo.
func (speeds cpusBySpeed) slow() (slow idset.Set) {
	const threshold = 0.85
	maxSpeed := 0
	for speed := range speeds {
		maxSpeed = max(maxSpeed, speed)
	}
	for speed, cpus := range speeds {
		if speed > 0 && float64(speed) < threshold*float64(maxSpeed) {
			slow = slow.Union(cpus)
		}
	}
	return slow
}
