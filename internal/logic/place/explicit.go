package place

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file maps ranks whose CPUs the user has named: in pe-list, in Hydra's "user:"
// and "rr", or in a rankfile. Cores and sockets are numbered on the whole machine,
// as lstopo numbers them, and not among those that are granted.

// putOnNamedCPUs maps one rank by pe-list, "user:" or "rr", and reports whether it could.
func (m *mapper) putOnNamedCPUs(s *hostSlots) bool {
	var cpus idset.Set
	switch {
	case m.Binding.Sets != nil:
		cpus, m.badCPUs = s.nextUserSet(&m.Binding)
	case s.ranks < len(m.Mapping.List) || m.rules.overload:
		cpus, m.badCPUs = s.nextListedCores(m.Mapping.List, m.Mapping.Ordered)
	default: // A host takes one rank for each core in the list.
		return false
	}
	if m.badCPUs != nil {
		return false
	}
	m.record(s, s.assignmentOn(cpus))
	return true
}

// nextUserSet returns the CPUs of the host's next rank under Binding.Sets.
func (h *hostState) nextUserSet(b *Binding) (idset.Set, error) {
	if h.ranks == 0 {
		h.userSets = b.Sets
		isUngranted := func(cpus idset.Set) bool { return len(cpus.Without(h.Granted)) > 0 }
		if b.SkipsUngranted && slices.ContainsFunc(b.Sets, func(cpus idset.Set) bool { return !isUngranted(cpus) }) {
			h.userSets = slices.DeleteFunc(slices.Clone(b.Sets), isUngranted)
		}
	}
	sets := h.userSets
	if len(sets) == 0 {
		granted := slices.Collect(h.Granted.All())
		return idset.Of(granted[h.ranks%len(granted)]), nil
	}
	cpus := sets[h.ranks%len(sets)]
	if cpus.Intersect(h.Granted).Len() < cpus.Len() {
		return nil, fmt.Errorf("%s names CPUs %v, but on %s the job may use only %v; name those",
			cmp.Or(b.SetsFrom, "--bind-to"), cpus, h.info.Name, h.Granted)
	}
	return cpus, nil
}

// nextListedCores returns the CPUs of the host's next rank under pe-list.
func (h *hostState) nextListedCores(cores []int, ordered bool) (idset.Set, error) {
	if ordered {
		next := h.ranks % len(cores)
		cores = cores[next : next+1]
	}
	picked, err := h.pick(h.whole.Whole(), h.unit, cores)
	if err != nil {
		return nil, fmt.Errorf("the list of cores: %w", err)
	}
	return h.grantedCPUs(picked), nil
}

// mapByRankfile maps each rank as its line says. The ranks of all apps are numbered in one file.
func (m *mapper) mapByRankfile() error {
	pins := m.Mapping.Pins
	if wanted := len(m.assignments) + m.left; wanted > len(pins) {
		return fmt.Errorf("the rankfile %s places %s, and the job has %d; add lines, or ask for fewer ranks",
			m.Mapping.File, words.Count(len(pins), "rank"), wanted)
	}
	for m.left > 0 {
		pin := pins[len(m.assignments)]
		if err := m.putPinned(pin); err != nil {
			return fmt.Errorf("%s:%d: %w", m.Mapping.File, pin.Line, err)
		}
	}
	return nil
}

// putPinned maps the rank of one line of a rankfile.
func (m *mapper) putPinned(pin Pin) error {
	s, err := m.findHost(pin.Host)
	switch {
	case err != nil:
		return err
	case s.atLimit():
		return m.overLimit()
	case m.isFull(s):
		return m.tooFewSlotsOn(s, 1)
	}
	var cpus idset.Set
	for _, path := range pin.Paths {
		follow := s.follow
		if m.Mapping.Physical {
			follow = s.followPhysical
		}
		objects, err := follow(path)
		if err != nil {
			return err
		}
		cpus = cpus.Union(s.grantedCPUs(objects))
	}
	// A "*" stands for the objects that are granted, and there may be none.
	if len(cpus) == 0 {
		return fmt.Errorf("the slot has none of the CPUs that the job may use on %s, %v; name one of theirs",
			s.info.Name, s.Granted)
	}
	m.record(s, s.assignmentOn(cpus))
	return nil
}

// findHost returns the host that a rankfile names, by its name or as "+nK".
func (m *mapper) findHost(host hostlist.Host) (*hostSlots, error) {
	if position, relative := host.Relative(); relative {
		if position >= len(m.pool.hosts) {
			return nil, fmt.Errorf("there is no host %s, for the job has %s, counted from +n0",
				host.Name, words.Count(len(m.pool.hosts), "host"))
		}
		return m.pool.hosts[position], nil
	}
	s := m.pool.byIndex[m.cluster.Index(host)]
	if s == nil {
		return nil, fmt.Errorf("%s is not among the job's hosts, from %s; name one of those",
			host.Name, m.pool.list.Source)
	}
	return s, nil
}

// follow returns the objects that a path names. Each step picks objects inside those of the step before.
func (h *hostState) follow(path Path) ([]topo.Object, error) {
	var levels []topo.Level
	switch len(path) {
	case 1:
		levels = []topo.Level{h.unit}
	case 2:
		levels = []topo.Level{topo.Socket, h.unit}
	default:
		levels = []topo.Level{topo.Socket, topo.Core, topo.Thread}
	}
	reached := []topo.Object{h.whole.Whole()}
	for i, numbers := range path {
		var inner []topo.Object
		for _, outer := range reached {
			picked, err := h.pick(outer, levels[i], numbers)
			if err != nil {
				return nil, err
			}
			inner = append(inner, picked...)
		}
		if len(inner) == 0 {
			return nil, h.noObjects(levels[i])
		}
		reached = inner
	}
	return reached, nil
}

// followPhysical returns the units that hold the CPUs with a path's numbers.
func (h *hostState) followPhysical(path Path) ([]topo.Object, error) {
	if len(path) > 1 {
		return nil, errors.New("with physical numbering a slot is a list of CPUs, as in slot=0,2, and names " +
			"no socket; " +
			"write it so, or leave out the parameter rmaps_rank_file_physical")
	}
	var units []int
	for _, cpu := range path[0] {
		holding := h.whole.Holding(idset.Of(cpu))[h.unit]
		if holding == nil {
			return nil, fmt.Errorf("there is no CPU %d on %s; rankrun topo shows them", cpu, h.info.Name)
		}
		units = append(units, holding[0])
	}
	return h.pick(h.whole.Whole(), h.unit, units)
}

// pick returns the objects of a level that have these numbers inside outer. Each
// must have a granted CPU. If numbers is nil, it returns all, granted or not.
func (h *hostState) pick(outer topo.Object, level topo.Level, numbers []int) ([]topo.Object, error) {
	first, end := h.whole.Touching(level, outer)
	objects := h.whole.Objects[level][first:end]
	if numbers == nil {
		return objects, nil
	}
	var picked []topo.Object
	for _, number := range numbers {
		if number >= len(objects) {
			return nil, h.noSuchObject(outer, level, number, len(objects))
		}
		o := objects[number]
		if !slices.ContainsFunc(h.whole.CPUs[o.Lo:o.Hi], h.Granted.Has) {
			return nil, fmt.Errorf("%v %d of %s (CPU %v) is outside the CPUs that the job may use, %v; "+
				"name one of theirs", level, number, h.info.Name, h.whole.Set(o), h.Granted)
		}
		picked = append(picked, o)
	}
	return picked, nil
}

// grantedCPUs returns the granted CPUs of some objects of the whole machine.
func (h *hostState) grantedCPUs(objects []topo.Object) idset.Set {
	return h.whole.Set(objects...).Intersect(h.Granted)
}

// assignmentOn returns the assignment of a rank to cpus, of which at least one must be granted.
func (h *hostState) assignmentOn(cpus idset.Set) assignment {
	b := h.bindToCPUs(cpus)
	return assignment{host: h, cpuIndex: h.firstCPUIndex(b.units[0]), binding: b}
}

// noSuchObject refuses a number that is too high for the count objects inside outer.
func (h *hostState) noSuchObject(outer topo.Object, level topo.Level, number, count int) error {
	if count == 0 {
		return h.noObjects(level)
	}
	inside := ""
	if outer != h.whole.Whole() {
		inside = " in that socket"
		if first, end := h.whole.Touching(topo.Core, outer); level == topo.Thread && end-first == 1 {
			inside = " in that core"
		}
	}
	return fmt.Errorf("there is no %v %d%s on %s, only %s numbered from 0; rankrun topo shows them",
		level, number, inside, h.info.Name, words.Count(count, level.String()))
}

func (h *hostState) noObjects(level topo.Level) error {
	return fmt.Errorf("%s has no %v; rankrun topo shows what it has", h.info.Name, level)
}
