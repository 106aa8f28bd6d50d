package place

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// A binding is the CPUs of a rank. Ranks with the same ones mostly share it.
type binding struct {
	cpus  idset.Set
	units []int // those that hold any of cpus
}

// A view is the granted part of a machine. Hosts with one Machine share it.
type view struct {
	*topo.Machine
	whole    *topo.Machine // by whose numbers cores are named outright
	unit     topo.Level
	slow     []bool // by unit
	bindings map[topo.Object]*binding
	turns    [topo.Levels][]int
	shares   map[int][]*binding // by the number of ranks
}

func newView(whole *topo.Machine, unit topo.Level) *view {
	v := &view{Machine: whole.Only(whole.Granted), whole: whole, unit: unit, bindings: map[topo.Object]*binding{}, shares: map[int][]*binding{}}
	for _, u := range v.Objects[unit] {
		v.slow = append(v.slow, v.Slow.Has(v.CPUs[u.Lo]))
	}
	return v
}

// capacity is how many ranks can run at once.
func (v *view) capacity(unit topo.Level) int {
	if v.Quota > 0 {
		return min(v.Quota, v.Count(unit))
	}
	return v.Count(unit)
}

func (v *view) bindTo(o topo.Object) *binding {
	if v.bindings[o] == nil {
		b := &binding{cpus: v.Set(o)}
		for u, end := v.Touching(v.unit, o); u < end; u++ {
			b.units = append(b.units, u)
		}
		v.bindings[o] = b
	}
	return v.bindings[o]
}

// bindToUnits takes at least one unit, in rising order.
func (v *view) bindToUnits(units []int) *binding {
	objects, first, last := v.Objects[v.unit], units[0], units[len(units)-1]
	if last-first+1 == len(units) {
		return v.bindTo(topo.Object{Lo: objects[first].Lo, Hi: objects[last].Hi})
	}
	parts := make([]topo.Object, len(units))
	for i, u := range units {
		parts[i] = objects[u]
	}
	return &binding{v.Set(parts...), slices.Clone(units)}
}

// turn returns the numbers of a level's objects in the order in which they get ranks: performance cores first.
func (v *view) turn(level topo.Level) []int {
	if v.turns[level] == nil {
		for _, slow := range []bool{false, true} {
			for i, o := range v.Objects[level] {
				if first, end := v.Touching(v.unit, o); slices.Contains(v.slow[first:end], false) != slow {
					v.turns[level] = append(v.turns[level], i)
				}
			}
		}
	}
	return v.turns[level]
}

// A site is a host while ranks are placed on it.
type site struct {
	*view
	host   Host
	number int // in the cluster
	order  int // among the sites that have ranks, from 1
	ranks  int

	used    []bool // by unit
	next    int    // whose turn it is, among the objects that are mapped by
	unbound bool   // it has too few CPUs for a binding that the user did not ask for
}

func (p *placer) site(number int) *site {
	if p.sites[number] == nil {
		host := p.Hosts[number]
		if p.views[host.Machine] == nil {
			p.views[host.Machine] = newView(host.Machine, p.unit)
		}
		v := p.views[host.Machine]
		p.sites[number] = &site{view: v, host: host, number: number, used: make([]bool, v.Count(p.unit))}
	}
	return p.sites[number]
}

// free appends to units up to n of the unused ones in o that fits admits, performance cores first.
func (s *site) free(units []int, o topo.Object, n int, fits func(unit int) bool) []int {
	first, end := s.Touching(s.unit, o)
	for _, slow := range []bool{false, true} {
		for u := first; u < end && len(units) < n; u++ {
			if !s.used[u] && s.slow[u] == slow && fits(u) {
				units = append(units, u)
			}
		}
		if len(s.Slow) == 0 {
			break
		}
	}
	return units
}

func anyUnit(int) bool { return true }

// take uses up a rank's units inside o, and returns its seat.
func (p *placer) take(s *site, o topo.Object) (seat, bool) {
	if p.bind == topo.Host || s.unbound {
		return seat{site: s, place: o.Lo}, true
	}
	if p.width > 1 {
		return p.takeSeveral(s, o)
	}
	var one [1]int
	found := s.free(one[:0], o, 1, func(unit int) bool {
		_, covered := s.At(p.bind, s.Objects[s.unit][unit].Lo)
		return covered
	})
	if len(found) == 0 {
		return seat{}, false
	}
	s.used[found[0]] = true
	place := s.Objects[s.unit][found[0]].Lo
	target, _ := s.At(p.bind, place)
	return seat{site: s, place: place, binding: s.bindTo(s.Objects[p.bind][target])}, true
}

func (p *placer) takeSeveral(s *site, o topo.Object) (seat, bool) {
	within := []topo.Object{o}
	if p.level == topo.Host && p.withinSockets && !p.hydra && s.Count(topo.Socket) > 0 {
		within = s.Objects[topo.Socket]
	}
	for _, o := range within {
		if units := s.free(nil, o, p.width, anyUnit); len(units) == p.width {
			slices.Sort(units)
			for _, u := range units {
				s.used[u] = true
			}
			if p.Binding.Given {
				units = units[:max(1, p.Mapping.Width)] // less than a stride
			}
			return seat{site: s, place: s.Objects[s.unit][units[0]].Lo, binding: s.bindToUnits(units)}, true
		}
	}
	return seat{}, false
}
