package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file finds ranks that will run slowly because they share CPUs, and words the warnings.

// addWarnings adds at most one warning about shared cores and one about OpenMP
// threads. It also marks the hosts that are crowded.
func (p *planner) addWarnings(plan *Plan) {
	plan.Crowded = map[int]bool{}
	loads := p.unitLoads()
	var warnings []string // one for each host on which cores are shared
	for _, h := range p.hosts {
		if h == nil || h.ranks == 0 {
			continue
		}
		text, crowded := h.warnOfTooManyRanks()
		if text == "" {
			text, crowded = p.warnOfOverlap(h, loads[h.index])
		}
		if text != "" {
			warnings = append(warnings, text)
			plan.Crowded[h.index] = crowded
		}
	}
	if len(warnings) > 0 {
		text := warnings[0]
		if len(warnings) > 1 {
			text += fmt.Sprintf("\nRanks share cores on %s too.", words.Count(len(warnings)-1, "more host"))
		}
		plan.Warnings = append(plan.Warnings, text)
	}
	if text := p.warnOfThreads(plan); text != "" {
		plan.Warnings = append(plan.Warnings, text)
	}
}

// unitLoads returns, by host and unit, the demand on that unit. A bound rank spreads
// the units that it wants evenly over those that it is bound to. A rank that is bound
// to a socket of four cores, and wants one, thus adds a quarter to each.
func (p *planner) unitLoads() [][]float32 {
	loads := make([][]float32, len(p.hosts))
	wanted := p.unitsWanted()
	for _, a := range p.assignments {
		if a.binding == nil {
			continue
		}
		host, units := a.host.index, a.binding.units
		if loads[host] == nil {
			loads[host] = make([]float32, len(a.host.used))
		}
		for _, unit := range units {
			loads[host][unit] += float32(min(wanted, len(units))) / float32(len(units))
		}
	}
	return loads
}

// unitsWanted returns the number of units that each rank has asked to have to itself.
func (p *planner) unitsWanted() int {
	if lama := p.rules.lama; lama != nil && lama.bind >= topo.Core {
		return lama.width
	}
	if d := p.Domains; d != nil && d.Level >= topo.Core {
		return max(1, d.Size)
	}
	return max(1, p.Mapping.Width)
}

// warnOfTooManyRanks returns a warning if a host's ranks outnumber its units or its
// quota. crowded says that they outnumber even its hardware threads or its quota.
func (h *hostState) warnOfTooManyRanks() (warning string, crowded bool) {
	ranks := h.ranks + h.info.Busy
	room := h.capacity(h.unit)
	if ranks <= room {
		return "", false
	}
	crowded = ranks > h.capacity(topo.Thread)
	what := fmt.Sprintf("%s (CPU %v)", words.Count(room, h.unit.String()), h.Granted)
	if room < h.Count(h.unit) {
		what = "a CPU quota of " + words.Count(room, "core")
	}
	fix := fmt.Sprintf("For full speed, run at most %d there, or give the job more cores.", room)
	if !crowded {
		fix += " If each is meant to have a hardware thread, add --use-hwthread-cpus."
	}
	return fmt.Sprintf("%d ranks on %s share %s\n%s", ranks, h.info.Name, what, cmp.Or(h.info.Advice, fix)), crowded
}

// warnOfOverlap returns a warning if the bindings ask too much of some unit. crowded
// says that the demand on the first such unit exceeds even its hardware threads.
func (p *planner) warnOfOverlap(h *hostState, loads []float32) (warning string, crowded bool) {
	const fullLoad = 1.001 // A sum of fractions may come out slightly above 1.
	unit := slices.IndexFunc(loads, func(load float32) bool { return load > fullLoad })
	if unit < 0 {
		return "", false
	}
	o := h.Objects[h.unit][unit]
	crowded = loads[unit] > fullLoad*float32(o.Len())
	ranks := h.ranks + h.info.Busy
	if wanted, units := p.unitsWanted(), h.Count(h.unit); ranks*wanted > units {
		noun := h.unit.String()
		each, fix := words.Count(wanted, noun), "give each fewer"
		if p.Domains != nil && p.Domains.Level == topo.Thread {
			each = words.Count(wanted, "CPU")
		}
		if units >= wanted {
			fix = fmt.Sprintf("run at most %d there, or %s", units/wanted, fix)
		}
		return fmt.Sprintf("%d ranks of %s each on %s share %s (CPU %v)\nFor full speed, %s.",
			ranks, each, h.info.Name, words.Count(units, noun), h.Granted, fix), crowded
	}
	fix := "Change the mapping, or the cores that you name; rankrun plan shows the outcome."
	if p.bindsBesideGPUs() {
		fix = "The ranks outnumber the cores beside the GPUs. To use distant cores as well, add --bind-to core."
	}
	return fmt.Sprintf("%s on %s are bound so that they share a %v (CPU %v), though the host has one for each\n%s",
		words.Ranks(p.ranksBoundTo(h, unit)), h.info.Name, h.unit, h.Set(o), fix), crowded
}

func (p *planner) ranksBoundTo(h *hostState, unit int) idset.Set {
	var ranks idset.Builder
	for rank, a := range p.assignments {
		if a.host == h && a.binding != nil && slices.Contains(a.binding.units, unit) {
			ranks.Add(rank)
		}
	}
	return ranks.Set()
}

// warnOfThreads returns a warning about the first rank that has fewer CPUs than OpenMP threads, if there is one.
func (p *planner) warnOfThreads(plan *Plan) string {
	end := 0
	for i, app := range p.Apps {
		first := end
		end += plan.AppSizes[i]
		if app.Threads <= 1 {
			continue
		}
		for rank := first; rank < end; rank++ {
			h := p.assignments[rank].host
			cpus := plan.CPUs[rank]
			if cpus == nil {
				cpus = h.Granted
			}
			if cpus.Len() < app.Threads {
				return h.threadsWarning(rank, cpus, app.Threads)
			}
		}
	}
	return ""
}

func (h *hostState) threadsWarning(rank int, cpus idset.Set, threads int) string {
	fix := fmt.Sprintf("Lower OMP_NUM_THREADS to %d", cpus.Len())
	if maxRanks := h.Count(h.unit) / threads; maxRanks > 0 {
		fix += fmt.Sprintf(", or run at most %s there with --map-by slot:PE=%d", words.Count(maxRanks, "rank"), threads)
	}
	return fmt.Sprintf("OMP_NUM_THREADS is %d, but rank %d on %s has only %s (%v), so its threads take turns\n%s.",
		threads, rank, h.info.Name, words.Count(cpus.Len(), "CPU"), cpus, fix)
}
