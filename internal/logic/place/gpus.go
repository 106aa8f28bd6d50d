package place

import (
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
)

// This file gives the mapped ranks their GPUs, host by host, and words the notes about them.

// A gpuLayout is the GPUs and the bindings of one host's ranks, by local rank. Hosts that are alike share one.
type gpuLayout struct {
	gpus     [][]int
	bindings []*binding
	distant  []int // the local ranks that have none of the CPUs beside their GPUs
}

// assignGPUs also binds the ranks, unless other options have chosen their CPUs.
func (p *planner) assignGPUs(plan *Plan) error {
	ranksByHost := make([][]int, len(p.hosts))
	for rank, a := range p.assignments {
		if ranksByHost[a.host.index] == nil {
			ranksByHost[a.host.index] = make([]int, 0, a.host.ranks)
		}
		ranksByHost[a.host.index] = append(ranksByHost[a.host.index], rank)
	}
	plan.GPUs = make([][]int, len(p.assignments))
	var sharing, distance hostNotes
	for index, ranks := range ranksByHost {
		if ranks == nil {
			continue
		}
		h := p.hosts[index]
		layout, err := p.layoutOf(h, ranks)
		if err != nil {
			return err
		}
		for local, rank := range ranks {
			plan.GPUs[rank], p.assignments[rank].binding = layout.gpus[local], layout.bindings[local]
		}
		if p.Mapping.Pattern != ByDevice && h.ranks > p.gpuSets(h) {
			sharing.add(func() string { return p.noteOnSharing(h) })
		}
		if layout.distant != nil {
			distance.add(func() string { return p.noteOnDistance(h, layout, ranks) })
		}
	}
	plan.Warnings = slices.Concat(plan.Warnings, sharing.text(), distance.text())
	return nil
}

// layoutOf returns the layout for the ranks of a host, which are given by their numbers.
func (p *planner) layoutOf(h *hostState, ranks []int) (layout *gpuLayout, err error) {
	if err := p.checkGPUs(h); err != nil {
		return nil, err
	}
	var bindings []*binding
	if !p.bindsBesideGPUs() {
		for _, rank := range ranks {
			bindings = append(bindings, p.assignments[rank].binding)
		}
	}
	layout = h.gpuLayouts[len(ranks)]
	if layout != nil && (bindings == nil || slices.EqualFunc(bindings, layout.bindings, haveSameCPUs)) {
		return layout, nil
	}
	layout = &gpuLayout{gpus: p.chooseGPUs(h, bindings), bindings: bindings}
	if bindings == nil {
		if layout.bindings, err = p.bindBesideGPUs(h, layout.gpus); err != nil {
			return nil, err
		}
	}
	for local, b := range layout.bindings {
		cpus := h.Granted
		if b != nil {
			cpus = b.cpus
		}
		if len(unionOver(layout.gpus[local], h.nearCPUs).Intersect(cpus)) == 0 {
			layout.distant = append(layout.distant, local)
		}
	}
	h.gpuLayouts[len(ranks)] = layout
	return layout, nil
}

func haveSameCPUs(a, b *binding) bool {
	return a == b || a != nil && b != nil && slices.Equal(a.cpus, b.cpus)
}

// chooseGPUs takes the bindings of the host's ranks, or nil if those are to follow from the GPUs.
func (p *planner) chooseGPUs(h *hostState, bindings []*binding) [][]int {
	switch each := p.gpusEach(); {
	case p.Mapping.Pattern == ByDevice:
		return h.byDevice(h.ranks, each, p.Mapping.Each, p.Mapping.Devices.Interleave)
	case p.GPUsByLocalRank:
		return h.inRuntimeOrder(h.ranks, each)
	case bindings != nil:
		return h.nearestTo(bindings, each)
	default:
		return h.spreadOverGPUs(h.ranks, each)
	}
}

func (p *planner) noteOnSharing(h *hostState) string {
	return fmt.Sprintf("%d ranks on %s share %s\nTo give each rank its own, run at most %d there.",
		h.ranks, h.info.Name, words.Count(len(h.gpus), "GPU"), p.gpuSets(h))
}

// noteOnDistance describes the first of a host's distant ranks.
func (p *planner) noteOnDistance(h *hostState, layout *gpuLayout, ranks []int) string {
	local := layout.distant[0]
	gpus := words.Numbered("GPU", idset.Of(layout.gpus[local]...))
	near := unionOver(layout.gpus[local], h.nearCPUs)
	cause, fix := "the job has too few CPUs beside it for all its ranks", "Ask the scheduler for cores beside "+
		"the GPUs, "+
		"or run fewer ranks."
	switch {
	case len(near.Intersect(h.Granted)) == 0:
		cause, fix = "none of the CPUs beside it is the job's", "Ask the scheduler for cores beside the GPUs, "+
			"or for whole hosts."
	case !p.bindsBesideGPUs():
		cause, fix = "the options for placement bind it elsewhere", "Leave those options out to bind each "+
			"rank beside its GPUs."
	}
	text := fmt.Sprintf("rank %d on %s is not beside %s (CPU %v), because %s", ranks[local], h.info.Name, gpus, near,
		cause)
	if p.bindsBesideGPUs() {
		text += "; it takes the nearest"
	}
	var others idset.Builder
	for _, other := range layout.distant[1:] {
		others.Add(ranks[other])
	}
	if len(layout.distant) > 1 {
		text += fmt.Sprintf("\nThe same goes for %s.", words.Ranks(others.Set()))
	}
	return text + "\nCopies to and from a distant GPU are slower. " + fix
}

// hostNotes is one kind of note, which is worded only for the first host that it applies to.
type hostNotes struct {
	first string
	hosts int
}

func (n *hostNotes) add(word func() string) {
	n.hosts++
	if n.hosts == 1 {
		n.first = word()
	}
}

// text returns the note, or nothing.
func (n *hostNotes) text() []string {
	switch n.hosts {
	case 0:
		return nil
	case 1:
		return []string{n.first}
	}
	return []string{fmt.Sprintf("%s\nIt is the same on %s.", n.first, words.Count(n.hosts-1, "more host"))}
}
