package place

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file maps ranks by LAMA.
//
// LAMA is defined as nested loops, one for each level of its map, whose body puts a
// rank on the hardware thread that the loop counters select. Running those loops
// would waste time on counters that select nothing, and needs an even machine.
// Instead, each hardware thread that exists gets the counters that would select it,
// and the threads are sorted by those. The loop over hosts is left out of the sort,
// so hosts with the same machine share one sorted list.

// counters are the values of some of LAMA's loops, the slowest first.
type counters [topo.Levels]uint16

func (a counters) compare(b counters) int { return slices.Compare(a[:], b[:]) }

// A lamaPosition is a hardware thread on which LAMA may put a rank.
type lamaPosition struct {
	outer, inner   counters // of the loops outside and inside the loop over hosts
	cpuIndex       int32
	bindLo, bindHi int32 // the topo.Object that a rank there is bound to
}

// positions returns those of one pass over a machine, in the order of the loops.
func (r *lamaRules) positions(v *view) []lamaPosition {
	positions := make([]lamaPosition, 0, len(v.CPUs))
	hostLoop := slices.Index(r.loops, topo.Host)
	for cpuIndex := range v.CPUs {
		chain := r.ancestors(v, cpuIndex)
		target, ok := r.bindTarget(v, chain, cpuIndex)
		if !ok {
			continue
		}
		var byLevel [topo.Levels]uint16 // A level that is missing here counts as 0.
		for _, a := range chain {
			byLevel[a.level] = uint16(a.counter)
		}
		p := lamaPosition{cpuIndex: int32(cpuIndex), bindLo: int32(target.Lo), bindHi: int32(target.Hi)}
		for i, level := range r.loops {
			if i > hostLoop {
				p.outer[len(r.loops)-1-i] = byLevel[level]
			} else {
				p.inner[hostLoop-i] = byLevel[level]
			}
		}
		positions = append(positions, p)
	}
	slices.SortStableFunc(positions, func(a, b lamaPosition) int {
		return cmp.Or(a.outer.compare(b.outer), a.inner.compare(b.inner))
	})
	return positions
}

// An ancestor is an object that holds a given hardware thread.
type ancestor struct {
	topo.Object
	level   topo.Level
	number  int // on the machine
	counter int // its number inside the next larger ancestor, which is the value of its loop
}

// ancestors returns the objects that hold a hardware thread, the largest first. It
// takes only the levels that the map names.
func (r *lamaRules) ancestors(v *view, cpuIndex int) []ancestor {
	chain := make([]ancestor, 0, topo.Levels)
	for _, level := range r.loops {
		if number, exists := v.At(level, cpuIndex); exists {
			chain = append(chain, ancestor{Object: v.Objects[level][number], level: level, number: number})
		}
	}
	slices.SortFunc(chain, func(a, b ancestor) int {
		return cmp.Or(cmp.Compare(b.Len(), a.Len()), cmp.Compare(a.level, b.level))
	})
	for i := 1; i < len(chain); i++ {
		first, _ := v.Touching(chain[i].level, chain[i-1].Object)
		chain[i].counter = chain[i].number - first
	}
	return chain
}

// bindTarget returns the CPUs that a rank on a hardware thread takes up. It reports
// false if no rank may start there: the loop of the bound level steps by the width,
// and a rank's last object must exist.
func (r *lamaRules) bindTarget(v *view, chain []ancestor, cpuIndex int) (topo.Object, bool) {
	if !r.binds {
		return topo.Object{Lo: cpuIndex, Hi: cpuIndex + 1}, true
	}
	enclosing := v.Whole()
	for _, a := range chain {
		if a.level == r.bind {
			last := a.number + r.width - 1
			if a.counter%r.width != 0 || last >= v.Count(a.level) {
				return topo.Object{}, false
			}
			return topo.Object{Lo: a.Lo, Hi: v.Objects[a.level][last].Hi}, true
		}
		if a.level < r.bind {
			enclosing = a.Object
		}
	}
	// The bound level is missing here. It counts as one object, which fills the object around it.
	return enclosing, r.width == 1
}

// A lamaWalk is LAMA's progress through a pool. A further app goes on where the last has stopped.
type lamaWalk struct {
	rules     *lamaRules
	positions [][]lamaPosition                     // by host of the pool
	outers    []counters                           // the values of the outer loops that any host has, in order
	loads     map[*hostState]*[topo.Levels][]int32 // by level and object: the ranks that count against mppr

	pass       int   // how often all positions have been visited
	outer      int   // the current index in outers
	host       int   // the current index in positions
	visited    []int // by host: its positions that this pass has visited
	progressed bool  // this pass has mapped a rank
}

func newLAMAWalk(rules *lamaRules, hosts []*hostSlots) *lamaWalk {
	w := &lamaWalk{rules: rules, loads: map[*hostState]*[topo.Levels][]int32{}, visited: make([]int, len(hosts))}
	byView := map[*view][]lamaPosition{}
	outers := map[counters]bool{}
	for _, s := range hosts {
		if _, known := byView[s.view]; !known {
			byView[s.view] = rules.positions(s.view)
			for _, p := range byView[s.view] {
				outers[p.outer] = true
			}
		}
		w.positions = append(w.positions, byView[s.view])
	}
	w.outers = slices.SortedFunc(maps.Keys(outers), counters.compare)
	return w
}

// restOfPass yields the positions that this pass has yet to visit, each with the index
// of its host in the pool. For each value of the outer loops, it takes the hosts in turn.
func (w *lamaWalk) restOfPass() iter.Seq2[int, lamaPosition] {
	return func(yield func(int, lamaPosition) bool) {
		for ; w.outer < len(w.outers); w.outer++ {
			for ; w.host < len(w.positions); w.host++ {
				for _, p := range w.positions[w.host][w.visited[w.host]:] {
					if p.outer != w.outers[w.outer] {
						break
					}
					w.visited[w.host]++
					if !yield(w.host, p) {
						return
					}
				}
			}
			w.host = 0
		}
	}
}

func (w *lamaWalk) startNextPass() {
	w.pass++
	w.outer = 0
	w.progressed = false
	clear(w.visited)
}

// admit counts a rank against the limits of mppr and reports true, unless it would break one.
func (w *lamaWalk) admit(h *hostState, target topo.Object) bool {
	if w.rules.limits == [topo.Levels]int{} || w.addLoad(h, target, 1) {
		return true
	}
	w.addLoad(h, target, -1)
	return false
}

// addLoad changes the load of every limited object that overlaps target, and reports
// whether all stay within their limits. A rank that is bound to several objects
// counts once for each, as in Open MPI 1.8.
func (w *lamaWalk) addLoad(h *hostState, target topo.Object, change int32) (within bool) {
	if w.loads[h] == nil {
		w.loads[h] = new([topo.Levels][]int32)
	}
	loads := w.loads[h]
	parts := []topo.Object{target}
	if w.rules.width > 1 {
		first, end := h.Touching(w.rules.bind, target)
		parts = h.Objects[w.rules.bind][first:end]
	}
	within = true
	for level := range topo.Levels {
		limit := w.rules.limits[level]
		if limit == 0 {
			continue
		}
		if loads[level] == nil {
			loads[level] = make([]int32, h.Count(level))
		}
		for _, part := range parts {
			first, end := h.Touching(level, part)
			for object := first; object < end; object++ {
				loads[level][object] += change
				within = within && int(loads[level][object]) <= limit
			}
		}
	}
	return within
}

// mapByLAMA makes passes over the pool's hardware threads until no rank is left. A
// second pass oversubscribes, which LAMA does by default except inside an allocation.
func (m *mapper) mapByLAMA() error {
	if m.pool.walk == nil {
		m.pool.walk = newLAMAWalk(m.rules.lama, m.pool.hosts)
	}
	w := m.pool.walk
	onePass := m.NoOversubscribe || m.MoreSlots != nil && !m.Oversubscribe
	needsThreads := !onePass && m.left > m.pool.spareSlots()
	for {
		for host, position := range w.restOfPass() {
			if m.putOnPosition(m.pool.hosts[host], position, needsThreads) {
				w.progressed = true
			}
			if m.left == 0 {
				return nil
			}
		}
		switch {
		case !w.progressed && w.pass > 0:
			return m.overLimit()
		case !w.progressed:
			first, bind := m.pool.hosts[0], w.rules.bind
			return fmt.Errorf("LAMA finds no room for even one rank on %s, which has %s; "+
				"lower the count in rmaps_lama_bind, or raise rmaps_lama_mppr",
				first.info.Name, words.Count(first.Count(bind), bind.String()))
		case onePass:
			return fmt.Errorf("%d ranks do not fit: the slots, rmaps_lama_bind and rmaps_lama_mppr "+
				"leave room for %d\n"+
				"Ask for at most %[2]d, or add --oversubscribe to put further ranks on the same CPUs",
				m.pool.mapped+m.left, m.pool.mapped)
		}
		w.startNextPass()
	}
}

// putOnPosition maps one rank to a position, and reports whether it could. max_slots
// always holds, but only the first pass heeds the slots, the count for each host and mppr.
//
// needsThreads says that the app outnumbers the slots. Slots that merely count a host's
// cores then give way, so that the cores' other hardware threads are used before any is used twice.
func (m *mapper) putOnPosition(s *hostSlots, p lamaPosition, needsThreads bool) bool {
	if s.atLimit() {
		return false
	}
	w := m.pool.walk
	target := topo.Object{Lo: int(p.bindLo), Hi: int(p.bindHi)}
	if w.pass == 0 {
		slotsGiveWay := needsThreads && s.fromCores && s.Quota == 0
		outOfSlots := s.spare() == 0 && !slotsGiveWay
		hasItsCount := m.app.PerHost > 0 && s.ranks >= m.app.PerHost
		if outOfSlots || hasItsCount || !w.admit(s.hostState, target) {
			return false
		}
	}
	a := assignment{host: s.hostState, cpuIndex: int(p.cpuIndex)}
	if w.rules.binds && w.rules.bind != topo.Host {
		a.binding = s.bindToObject(target)
	}
	m.record(s, a)
	return true
}
