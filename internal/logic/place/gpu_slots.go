package place

import (
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/words"
)

// This file sends ranks to the hosts that have GPUs for them. It lowers the hosts' slots, so that every pattern of
// mapping moves on to the next host when the GPUs of one are taken.

// gpuSets returns how many ranks of a host can have GPUs of their own.
func (p *planner) gpuSets(h *hostState) int { return len(h.gpus) / p.gpusEach() }

// fitSlotsToGPUs leaves a pool alone if the request says how many ranks each host gets.
func (p *planner) fitSlotsToGPUs(pl *pool) error {
	ranks, isOpenEnded := 0, false
	for _, app := range p.Apps {
		if app.Hosts != pl.list {
			continue
		}
		if app.PerHost > 0 {
			return nil
		}
		ranks, isOpenEnded = ranks+app.Count, isOpenEnded || app.Count == 0
	}
	if p.Mapping.Pattern.fixesCounts() || p.Mapping.Devices.Shared {
		return nil
	}
	room := func(s *hostSlots) int { return p.gpuSets(s.hostState) * max(1, p.Mapping.Each) }
	roomBefore := 0
	for _, s := range pl.hosts {
		if room(s) == 0 && s.slots > 0 && (isOpenEnded || roomBefore < ranks) {
			return p.tooFewGPUsOn(s.hostState)
		}
		roomBefore += min(room(s), s.slots)
	}
	if all := pl.sum(room); p.Mapping.Pattern == ByDevice && ranks > all {
		return tooManyForGPUs(ranks, all, words.Count(pl.sum(func(s *hostSlots) int { return len(s.gpus) }), "GPU"))
	}
	// Ranks of several cores each may run out of those before they run out of GPUs.
	fitting := func(s *hostSlots) int { return min(room(s), max(1, s.Count(s.unit)/p.rules.width)) }
	if p.rules.width == 1 {
		fitting = room
	}
	switch {
	case p.Wraps(pl.list): // It starts again when its slots are taken, which shares the GPUs evenly.
		for _, s := range pl.hosts {
			s.slots = min(s.slots, fitting(s))
		}
	case ranks <= pl.totalSlots():
		lowerSlots(pl.hosts, fitting, ranks)
	}
	for _, s := range pl.hosts {
		s.promised += min(s.slots, ranks)
		ranks -= min(s.slots, ranks)
	}
	return nil
}

// lowerSlots gives each host the slots that its GPUs still have room for. If the ranks outnumber those, the hosts get
// back further slots in proportion to their room, so that GPUs are shared evenly.
func lowerSlots(hosts []*hostSlots, room func(*hostSlots) int, ranks int) {
	listed := map[*hostSlots]int{}
	for _, s := range hosts {
		listed[s] = s.slots
		s.slots = min(s.slots, max(0, room(s)-s.promised))
		ranks -= s.slots
	}
	open := slices.Clone(hosts)
	for round := 2; ranks > 0 && len(open) > 0; round++ {
		for turn := slices.Clone(open); ranks > 0 && len(turn) > 0; {
			turn = slices.DeleteFunc(turn, func(s *hostSlots) bool {
				if ranks == 0 || s.slots >= min(listed[s], round*room(s)-s.promised) {
					return true
				}
				s.slots++
				ranks--
				return false
			})
		}
		open = slices.DeleteFunc(open, func(s *hostSlots) bool { return s.slots == listed[s] || room(s) == 0 })
	}
}

// checkGPUs refuses a host whose ranks cannot have their GPUs.
func (p *planner) checkGPUs(h *hostState) error {
	room := p.gpuSets(h) * max(1, p.Mapping.Each)
	switch {
	case room == 0:
		return p.tooFewGPUsOn(h)
	case h.ranks > room && p.Mapping.Pattern == ByDevice && !p.Mapping.Devices.Shared:
		return tooManyForGPUs(h.ranks, room, fmt.Sprintf("the %s of %s", words.Count(len(h.gpus), "GPU"), h.info.Name))
	}
	return nil
}

func tooManyForGPUs(ranks, room int, gpus string) error {
	return fmt.Errorf("%d ranks do not fit on %s; ask for at most %d, or let ranks share with "+
		"--map-by device=gpu:shared", ranks, gpus, room)
}

// tooFewGPUsOn refuses a host that has too few for even one rank.
func (p *planner) tooFewGPUsOn(h *hostState) error {
	name, each, cards := h.info.Name, p.gpusEach(), 0
	for _, gpu := range h.whole.GPUs {
		if gpu.IsTraced() {
			cards++
		}
	}
	switch {
	case len(h.whole.GPUs) == 0:
		const fix = "Run on hosts that have GPUs and their driver, and ask the scheduler for them if there is one. " +
			"rankrun topo shows what a host has."
		return fmt.Errorf("the job asks for GPUs, and %s has none that rankrun can find\n%s", name, fix)
	case len(h.gpus) >= cards || h.whole.Remark == "":
		return fmt.Errorf("each rank is to get %s, and %s has only %d; ask for fewer, or run on other hosts",
			words.Count(each, "GPU"), name, len(h.gpus))
	}
	const fix = "If a scheduler has started the job, ask it for more GPUs."
	return fmt.Errorf("each rank is to get %s, and the job may use %d of the %d on %s, because %s\n%s",
		words.Count(each, "GPU"), len(h.gpus), cards, name, h.whole.Remark, fix)
}
