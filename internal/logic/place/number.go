package place

import (
	"slices"

	"github.com/rankrun/rankrun/internal/model/topo"
)

// number puts one app's seats, which are in the order of placing, in the order of their ranks.
func (p *placer) number(seats []seat) {
	numbering, level := p.numbering, p.Ranking.Level
	if p.LAMA != nil {
		lama, _ := p.LAMA.complete(p.Policy)
		numbering, level = lama.numbering, topo.Host
	}
	if numbering == AsPlaced {
		return
	}
	if level != topo.Host {
		for i, s := range seats {
			seats[i].object, _ = s.site.At(level, s.place)
		}
		if numbering == RoundObjects && p.bind == topo.Host && level > p.level { // unbound ranks are on no such object
			numbering = Fill
		}
	}
	if numbering >= Fill {
		sortBy(seats, func(s *seat) int { return s.object })
	}
	sortBy(seats, func(s *seat) int { return s.site.order })
	if numbering == HostByHost || numbering == Fill {
		return
	}
	// From here on, a seat's place is its round: how many come before it on its host, or its object.
	for i := range seats {
		if seats[i].place = 0; i > 0 && seats[i].site == seats[i-1].site && (numbering == RoundHosts || seats[i].object == seats[i-1].object) {
			seats[i].place = seats[i-1].place + 1
		}
	}
	if sortBy(seats, func(s *seat) int { return s.place }); numbering == RoundObjects {
		sortBy(seats, func(s *seat) int { return s.site.order })
	}
}

// sortBy is a stable sort by a small key, in linear time.
func sortBy(seats []seat, key func(*seat) int) {
	most, sorted := 0, true
	for i := range seats {
		k := key(&seats[i])
		most, sorted = max(most, k), sorted && k >= most
	}
	if sorted {
		return
	}
	starts := make([]int32, most+2)
	for i := range seats {
		starts[key(&seats[i])+1]++
	}
	for k := range most {
		starts[k+1] += starts[k]
	}
	unsorted := slices.Clone(seats)
	for i := range unsorted {
		k := key(&unsorted[i])
		seats[starts[k]] = unsorted[i]
		starts[k]++
	}
}
