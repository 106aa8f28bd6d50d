package place

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds the granted part of a machine, and makes bindings on it.

// A binding is the CPUs of a rank. Ranks with the same CPUs usually share one, so it must not be changed.
type binding struct {
	cpus  idset.Set
	units []int // those that hold any of cpus
}

// A view is the granted part of a machine. Hosts with the same Machine share one,
// so that its results are computed once for all of them.
type view struct {
	*topo.Machine               // the granted CPUs only, with objects numbered among those
	whole         *topo.Machine // all CPUs, with objects numbered as the user names them
	unit          topo.Level
	slow          []bool // by unit: it is an efficiency core, or part of one

	gpus []int // the numbers of those that ranks may be given

	// These fields cache results.
	bindings map[topo.Object]*binding
	around   [topo.Levels][]*binding // by unit
	orders   [topo.Levels][]int
	shares   map[int][]*binding // by the number of ranks
	domains  map[domainKey][]*binding

	gpuNodes   map[int]idset.Set  // by GPU
	gpuLayouts map[int]*gpuLayout // the latest, by the number of ranks
}

func newView(whole *topo.Machine, unit topo.Level) *view {
	v := &view{
		Machine:  whole.Only(whole.Granted),
		whole:    whole,
		unit:     unit,
		bindings: map[topo.Object]*binding{},
		shares:   map[int][]*binding{},
		domains:  map[domainKey][]*binding{},

		gpus:       whole.GrantedGPUs(),
		gpuNodes:   map[int]idset.Set{},
		gpuLayouts: map[int]*gpuLayout{},
	}
	for _, u := range v.Objects[unit] {
		v.slow = append(v.slow, v.Slow.Has(v.CPUs[u.Lo]))
	}
	return v
}

// capacity returns how many ranks can run at once if each takes one object of a level.
func (v *view) capacity(level topo.Level) int {
	if v.Quota > 0 {
		return min(v.Quota, v.Count(level))
	}
	return v.Count(level)
}

// unitsIn counts the units that lie in o, in whole or in part.
func (v *view) unitsIn(o topo.Object) int {
	first, end := v.Touching(v.unit, o)
	return end - first
}

// firstCPUIndex returns the CPU index at which a unit begins.
func (v *view) firstCPUIndex(unit int) int { return v.Objects[v.unit][unit].Lo }

// ranksOfWidth returns how many ranks fit, if each needs width units inside one object of a level.
func (v *view) ranksOfWidth(level topo.Level, width int) (ranks int) {
	for _, o := range v.Objects[level] {
		ranks += v.unitsIn(o) / width
	}
	return min(ranks, v.capacity(v.unit)/width)
}

// objectOrder returns the numbers of a level's objects in the order in which they
// get ranks. Objects that have only efficiency cores come last.
func (v *view) objectOrder(level topo.Level) []int {
	if v.orders[level] == nil {
		var fast, slow []int
		for number, o := range v.Objects[level] {
			if first, end := v.Touching(v.unit, o); slices.Contains(v.slow[first:end], false) {
				fast = append(fast, number)
			} else {
				slow = append(slow, number)
			}
		}
		v.orders[level] = slices.Concat(fast, slow)
	}
	return v.orders[level]
}

// bindToObject returns the binding to all CPUs of o.
func (v *view) bindToObject(o topo.Object) *binding {
	if v.bindings[o] == nil {
		b := &binding{cpus: v.Set(o)}
		first, end := v.Touching(v.unit, o)
		for unit := first; unit < end; unit++ {
			b.units = append(b.units, unit)
		}
		v.bindings[o] = b
	}
	return v.bindings[o]
}

// bindAround returns the binding to the object of a level that holds a unit, or nil if the level has a gap there.
func (v *view) bindAround(unit int, level topo.Level) *binding {
	if v.around[level] == nil {
		v.around[level] = make([]*binding, v.Count(v.unit))
	}
	if v.around[level][unit] == nil {
		if number, exists := v.At(level, v.firstCPUIndex(unit)); exists {
			v.around[level][unit] = v.bindToObject(v.Objects[level][number])
		}
	}
	return v.around[level][unit]
}

// bindToUnits returns the binding to some units. There must be at least one, and they must be in rising order.
func (v *view) bindToUnits(units []int) *binding {
	objects := v.Objects[v.unit]
	first, last := units[0], units[len(units)-1]
	if last-first+1 == len(units) { // Consecutive units can use the cache.
		return v.bindToObject(topo.Object{Lo: objects[first].Lo, Hi: objects[last].Hi})
	}
	parts := make([]topo.Object, len(units))
	for i, unit := range units {
		parts[i] = objects[unit]
	}
	return &binding{cpus: v.Set(parts...), units: slices.Clone(units)}
}

// bindToCPUs returns the binding to those of cpus that are granted, or nil if none is.
func (v *view) bindToCPUs(cpus idset.Set) *binding {
	cpus = cpus.Intersect(v.Granted)
	if len(cpus) == 0 {
		return nil
	}
	return &binding{cpus: cpus, units: v.Holding(cpus)[v.unit]}
}
