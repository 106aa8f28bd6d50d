package place

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// An index is the values of some of LAMA's loops, the slowest first.
type index [topo.Levels]uint16

func (a index) compare(b index) int { return slices.Compare(a[:], b[:]) }

// A stop is a thread that LAMA's loops come to.
type stop struct {
	outer, inner index // of the loops outside and inside that over hosts
	place        int32
	lo, hi       int32 // what a rank there is bound to
}

// stops returns those of one pass over a machine, in order. It sorts the threads
// that exist, so uneven machines lose none and empty loops cost nothing.
func (n nest) stops(v *view) []stop {
	stops := make([]stop, 0, len(v.CPUs))
	hostLoop := slices.Index(n.loops, topo.Host)
	for place := range v.CPUs {
		values, bound, ok := n.locate(v, place)
		if !ok {
			continue
		}
		s := stop{place: int32(place), lo: int32(bound.Lo), hi: int32(bound.Hi)}
		for i, level := range n.loops {
			if i > hostLoop {
				s.outer[len(n.loops)-1-i] = values[level]
			} else {
				s.inner[hostLoop-i] = values[level]
			}
		}
		stops = append(stops, s)
	}
	slices.SortStableFunc(stops, func(a, b stop) int { return cmp.Or(a.outer.compare(b.outer), a.inner.compare(b.inner)) })
	return stops
}

// locate returns a thread's value in each loop, and what a rank there is bound
// to. A value counts inside the nearest object around it that the map names.
func (n nest) locate(v *view, place int) (values index, bound topo.Object, ok bool) {
	type holder struct {
		topo.Object
		level  topo.Level
		number int
	}
	chain := make([]holder, 0, topo.Levels)
	for _, level := range n.loops {
		if number, exists := v.At(level, place); exists {
			chain = append(chain, holder{v.Objects[level][number], level, number})
		}
	}
	slices.SortFunc(chain, func(a, b holder) int { return cmp.Or(cmp.Compare(b.Len(), a.Len()), cmp.Compare(a.level, b.level)) })
	// A level that is missing here has one member, which fills the object around it.
	around, ok := v.Whole(), n.width == 1
	for i, h := range chain {
		if i > 0 {
			first, _ := v.Touching(h.level, chain[i-1].Object)
			values[h.level] = uint16(h.number - first)
		}
		if h.level < n.bind {
			around = h.Object
		}
		if last := h.number + n.width - 1; h.level == n.bind {
			if ok = int(values[h.level])%n.width == 0 && last < v.Count(h.level); ok {
				bound = topo.Object{Lo: h.Lo, Hi: v.Objects[h.level][last].Hi}
			}
		}
	}
	if !n.bound {
		return values, topo.Object{Lo: place, Hi: place + 1}, true
	}
	return values, cmp.Or(bound, around), ok
}

// A walk is LAMA's way through a pool. A further app goes on where the last has stopped.
type walk struct {
	nest
	stops  [][]stop // by share
	outers []index  // all that any host has, in order
	loads  map[*site]*[topo.Levels][]int32

	pass, outer, share int
	done               []int // by share: its stops in this pass
	placed             bool  // in this pass
	beyondCores        bool  // the slots cannot hold the app, so those that only count cores give way to second threads
}

func (d *dealer) newWalk() *walk {
	w := &walk{loads: map[*site]*[topo.Levels][]int32{}, done: make([]int, len(d.shares))}
	w.nest, _ = d.LAMA.complete(d.Policy)
	known, outers := map[*view][]stop{}, map[index]bool{}
	for _, s := range d.shares {
		if _, seen := known[s.view]; !seen {
			known[s.view] = w.nest.stops(s.view)
			for _, stop := range known[s.view] {
				if !outers[stop.outer] {
					outers[stop.outer], w.outers = true, append(w.outers, stop.outer)
				}
			}
		}
		w.stops = append(w.stops, known[s.view])
	}
	slices.SortFunc(w.outers, index.compare)
	return w
}

// rest yields what is left of this pass: a share's number, and a stop on its host.
func (w *walk) rest() iter.Seq2[int, stop] {
	return func(yield func(int, stop) bool) {
		for ; w.outer < len(w.outers); w.outer, w.share = w.outer+1, 0 {
			for ; w.share < len(w.stops); w.share++ {
				stops, done := w.stops[w.share], &w.done[w.share]
				for *done < len(stops) && stops[*done].outer == w.outers[w.outer] {
					if *done++; !yield(w.share, stops[*done-1]) {
						return
					}
				}
			}
		}
	}
}

// admit counts a rank against the limits of mppr, unless it would break one.
// It counts once for each object that it is bound to, on all above and below.
func (w *walk) admit(s *site, bound topo.Object) bool {
	if w.limits == [topo.Levels]int{} {
		return true
	}
	if w.loads[s] == nil {
		w.loads[s] = new([topo.Levels][]int32)
	}
	parts := []topo.Object{bound}
	if w.width > 1 {
		first, end := s.Touching(w.bind, bound)
		parts = s.Objects[w.bind][first:end]
	}
	count := func(change int32) (within bool) {
		within = true
		for level, limit := range w.limits {
			if limit == 0 {
				continue
			}
			loads := &w.loads[s][level]
			if *loads == nil {
				*loads = make([]int32, s.Count(topo.Level(level)))
			}
			for _, part := range parts {
				for i, end := s.Touching(topo.Level(level), part); i < end; i++ {
					(*loads)[i] += change
					within = within && int((*loads)[i]) <= limit
				}
			}
		}
		return within
	}
	if count(1) {
		return true
	}
	count(-1)
	return false
}

func (d *dealer) byLAMA() error {
	if d.walks[d.pool] == nil {
		d.walks[d.pool] = d.newWalk()
	}
	w := d.walks[d.pool]
	onePass := d.NoOversubscribe || d.MoreSlots != nil && !d.Oversubscribe
	w.beyondCores = !onePass && d.left > d.sum((*share).spare)
	for {
		for i, stop := range w.rest() {
			if w.placed = d.visit(w, d.shares[i], stop) || w.placed; d.left == 0 {
				return nil
			}
		}
		switch {
		case !w.placed && w.pass > 0:
			return d.overLimit()
		case !w.placed:
			return fmt.Errorf("LAMA finds no room for even one rank on %s, which has %s; lower the count in rmaps_lama_bind, or raise rmaps_lama_mppr",
				d.shares[0].host.Name, words.Count(d.shares[0].Count(w.bind), w.bind.String()))
		case onePass:
			return fmt.Errorf("%d ranks do not fit: the slots, rmaps_lama_bind and rmaps_lama_mppr leave room for %d\n"+
				"Ask for at most %[2]d, or add --oversubscribe to put further ranks on the same CPUs", d.placed+d.left, d.placed)
		}
		w.pass, w.outer, w.placed = w.pass+1, 0, false
		clear(w.done)
	}
}

// visit places a rank at a stop, if it may. Only the first pass heeds slots and mppr.
func (d *dealer) visit(w *walk, s *share, at stop) bool {
	bound := topo.Object{Lo: int(at.lo), Hi: int(at.hi)}
	full := s.spare() == 0 && (!s.counted || s.Quota > 0 || !w.beyondCores) || d.app.PerHost > 0 && s.ranks >= d.app.PerHost
	if s.atLimit() || w.pass == 0 && (full || !w.admit(s.site, bound)) {
		return false
	}
	found := seat{site: s.site, place: int(at.place)}
	if w.bound && w.bind != topo.Host {
		found.binding = s.bindTo(bound)
	}
	d.seat(s, found)
	return true
}
