package topo

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// A survey is what a source says about a machine, before it is put in order.
type survey struct {
	cpus   []int // in logical order
	groups [Levels][]idset.Set
	slow   idset.Set
}

func (s *survey) add(level Level, cpus idset.Set) error {
	if len(s.groups[level]) >= MaxCPUs {
		return fmt.Errorf("it has more than the limit of %d %vs", MaxCPUs, level)
	}
	s.groups[level] = append(s.groups[level], cpus)
	return nil
}

// owners returns, by CPU, the group of a level that holds it. Where groups
// overlap, as a GPU's memory node does with the CPUs' own, the smaller one does.
func (s *survey) owners(level Level) []*idset.Set {
	groups := slices.Clone(s.groups[level])
	slices.SortStableFunc(groups, func(a, b idset.Set) int { return cmp.Compare(a.Len(), b.Len()) })
	owners := make([]*idset.Set, slices.Max(s.cpus)+1)
	for i, group := range groups {
		for cpu := range group.Intersect(idset.Range(0, len(owners)-1)).All() {
			if owners[cpu] == nil {
				owners[cpu] = &groups[i]
			}
		}
	}
	return owners
}

// sort puts the CPUs in hwloc's logical order: inside each object, its parts by their lowest CPUs.
func (s *survey) sort() {
	chains := make(map[int][]idset.Set, len(s.cpus))
	for level := NUMA; level < Thread; level++ {
		owners := s.owners(level)
		for _, cpu := range s.cpus {
			if owners[cpu] != nil {
				chains[cpu] = append(chains[cpu], *owners[cpu])
			}
		}
	}
	keys := make(map[int][]int, len(s.cpus))
	for _, cpu := range s.cpus {
		slices.SortFunc(chains[cpu], func(a, b idset.Set) int { return cmp.Compare(b.Len(), a.Len()) })
		for _, group := range slices.CompactFunc(chains[cpu], slices.Equal) {
			keys[cpu] = append(keys[cpu], group[0].Lo)
		}
		keys[cpu] = append(keys[cpu], cpu)
	}
	slices.SortFunc(s.cpus, func(a, b int) int { return slices.Compare(keys[a], keys[b]) })
}

// machine makes an object of each stretch of threads with one owner. A thread
// with no core is a core, and a machine with no NUMA node is one.
func (s *survey) machine() (*Machine, error) {
	all := idset.Of(s.cpus...)
	switch {
	case len(s.cpus) == 0:
		return nil, errors.New("it has no CPU")
	case all.Len() < len(s.cpus):
		return nil, errors.New("it gives two hardware threads the same number")
	}
	m := &Machine{CPUs: s.cpus, Granted: all, Slow: s.slow.Intersect(all)}
	for level := NUMA; level < Levels; level++ {
		owners := s.owners(level)
		for place, cpu := range s.cpus {
			switch owner := owners[cpu]; {
			case owner != nil && place > 0 && owner == owners[s.cpus[place-1]]:
				m.Objects[level][m.Count(level)-1].Hi++
			case owner != nil || level >= Core:
				m.Objects[level] = append(m.Objects[level], Object{place, place + 1})
			}
		}
	}
	if m.Objects[Host] = []Object{m.Whole()}; m.Count(NUMA) == 0 {
		m.Objects[NUMA] = m.Objects[Host]
	}
	return m, nil
}

// slowOnes returns the CPUs that are clearly slower than the best. A few
// percent only mark the cores that a chip favours for turbo.
func slowOnes(speeds map[int]idset.Set) (slow idset.Set) {
	best := 0
	for speed := range speeds {
		best = max(best, speed)
	}
	for speed, cpus := range speeds {
		if speed > 0 && float64(speed) < 0.85*float64(best) {
			slow = slow.Union(cpus)
		}
	}
	return slow
}
