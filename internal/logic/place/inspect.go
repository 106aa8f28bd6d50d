package place

import (
	"cmp"
	"fmt"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// inspect adds the warnings: at most one about sharing, and one about threads.
func (p *placer) inspect(plan *Plan) {
	plan.Crowded = map[int]bool{}
	loads := make([][]float32, len(p.sites)) // by unit: the ranks that it must serve
	width := p.need()
	for _, s := range p.seats {
		if s.binding == nil {
			continue
		}
		if loads[s.site.number] == nil {
			loads[s.site.number] = make([]float32, len(s.site.used))
		}
		for _, unit := range s.binding.units {
			loads[s.site.number][unit] += float32(min(width, len(s.binding.units))) / float32(len(s.binding.units))
		}
	}
	warning, hosts := "", 0
	for _, s := range p.sites {
		if s == nil || s.ranks == 0 {
			continue
		}
		if text := p.sharing(s, loads[s.number], plan); text != "" {
			if hosts++; warning == "" {
				warning = text
			}
		}
	}
	if hosts > 1 {
		warning += fmt.Sprintf("\nRanks share cores on %s too.", words.Count(hosts-1, "more host"))
	}
	for _, text := range []string{warning, p.narrowness(plan)} {
		if text != "" {
			plan.Warnings = append(plan.Warnings, text)
		}
	}
}

// need returns the units that each rank has asked to have to itself.
func (p *placer) need() int {
	if p.LAMA != nil {
		if lama, _ := p.LAMA.complete(p.Policy); lama.bind >= topo.Core {
			return lama.width
		}
	}
	return max(1, p.Mapping.Width)
}

// sharing says how a host's ranks share cores, if they do.
func (p *placer) sharing(s *site, loads []float32, plan *Plan) string {
	const rounding = 1.001
	ranks := s.ranks + s.host.Busy
	if room := s.capacity(p.unit); ranks > room {
		plan.Crowded[s.number] = ranks > s.capacity(topo.Thread)
		what := fmt.Sprintf("%s (CPU %v)", words.Count(room, p.unit.String()), s.Granted)
		if room < s.Count(p.unit) {
			what = "a CPU quota of " + words.Count(room, "core")
		}
		fix := fmt.Sprintf("For full speed, run at most %d there, or give the job more cores.", room)
		if !plan.Crowded[s.number] {
			fix += " If each is meant to have a hardware thread, add --use-hwthread-cpus."
		}
		return fmt.Sprintf("%d ranks on %s share %s\n%s", ranks, s.host.Name, what, cmp.Or(s.host.Advice, fix))
	}
	for unit, load := range loads {
		if load > rounding {
			o := s.Objects[s.unit][unit]
			plan.Crowded[s.number] = load > rounding*float32(o.Len())
			if width, room := p.need(), s.Count(p.unit); ranks*width > room {
				return fmt.Sprintf("%d ranks of %s each on %s share %s (CPU %v)\nFor full speed, run at most %d there, or give each fewer.",
					ranks, words.Count(width, p.unit.String()), s.host.Name, words.Count(room, p.unit.String()), s.Granted, room/width)
			}
			return fmt.Sprintf("%s on %s are bound so that they share a %v (CPU %v), though the host has one for each\n"+
				"Change the mapping, or the cores that you name; rankrun plan shows the outcome.", words.Ranks(p.ranksOn(s, s.CPUs[o.Lo])), s.host.Name, s.unit, s.Set(o))
		}
	}
	return ""
}

func (p *placer) ranksOn(s *site, cpu int) idset.Set {
	var ranks []int
	for rank, seat := range p.seats {
		if seat.site == s && seat.binding != nil && seat.binding.cpus.Has(cpu) {
			ranks = append(ranks, rank)
		}
	}
	return idset.Of(ranks...)
}

// narrowness names the first rank that has fewer CPUs than OpenMP threads.
func (p *placer) narrowness(plan *Plan) string {
	first := 0
	for i, app := range p.Apps {
		for rank := first; app.Threads > 1 && rank < first+plan.AppSizes[i]; rank++ {
			s, cpus := p.seats[rank].site, plan.CPUs[rank]
			if cpus == nil {
				cpus = s.Granted
			}
			if cpus.Len() < app.Threads {
				fix := fmt.Sprintf("Lower OMP_NUM_THREADS to %d", cpus.Len())
				if most := s.Count(p.unit) / app.Threads; most > 0 {
					fix += fmt.Sprintf(", or run at most %s there with --map-by slot:PE=%d", words.Count(most, "rank"), app.Threads)
				}
				return fmt.Sprintf("OMP_NUM_THREADS is %d, but rank %d on %s has only %s (%v), so its threads take turns\n%s.",
					app.Threads, rank, s.host.Name, words.Count(cpus.Len(), "CPU"), cpus, fix)
			}
		}
		first += plan.AppSizes[i]
	}
	return ""
}
