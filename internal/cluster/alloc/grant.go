package alloc

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// A grant is the CPUs that an allocation lists for a host.
type grant struct {
	cores  [][2]int    // a socket, and a core within it
	shares []idset.Set // one for each slot
}

// A cpuSource is the way in which a scheduler has made a host's CPUs known.
type cpuSource int

const (
	fromTasks cpuSource = iota // in a variable of each task
	fromList                   // in the allocation's list of hosts
	fromMask                   // by binding the task to them
)

// TaskCPUs returns the CPUs that a scheduler has given one task: those of the cores
// in its Binding that its mask allows. A task that is unbound has none.
func TaskCPUs(m *topo.Machine, binding idset.Set) (cpus idset.Set) {
	for _, core := range m.Holding(binding)[topo.Core] {
		cpus = cpus.Union(m.Set(m.Objects[topo.Core][core]))
	}
	return cpus.Intersect(m.Granted)
}

// ExtraTasks returns how many further tasks must draw cores on a host whose first has drawn some,
// for a run that uses so many of its slots. a may be nil.
func (a *Allocation) ExtraTasks(host hostlist.Host, slots int, m *topo.Machine, drawn idset.Set) int {
	n, each := a.node(host), len(m.Holding(drawn)[topo.Core])
	if n == nil || each == 0 || !a.coresByTask {
		return 0
	}
	return min(ceilDiv(min(n.slots, slots), each), m.Count(topo.Core)/each) - 1
}

// Confine narrows h to what the scheduler has granted on it, where that is not
// just its agent's mask. drawn is what its tasks have drawn. a may be nil.
func (a *Allocation) Confine(h *place.Host, login hostlist.Host, drawn idset.Set) {
	m, n := h.Machine, a.node(login)
	if n == nil {
		n = &node{}
	}
	cpus, from := drawn, fromTasks
	switch {
	case n.grant.shares != nil:
		for _, share := range n.grant.shares {
			cpus = cpus.Union(share)
		}
		h.Shares = n.grant.shares
	case n.grant.cores != nil:
		cpus, from = n.grant.cpusOf(m), fromList
	case m.Granted.Intersect(drawn).Len() == m.Granted.Len():
		from = fromMask
	}
	if cpus = cpus.Intersect(m.Set(m.Whole())); len(cpus) == 0 {
		return
	}
	if !slices.Equal(cpus, m.Granted) {
		confined := *m
		confined.Granted, h.Machine = cpus, &confined
	}
	if cores := len(m.Holding(cpus)[topo.Core]); cores < n.slots && a.tooFewCores != nil {
		h.Advice = a.tooFewCores(from, cores, n.slots)
	}
}

func (g grant) cpusOf(m *topo.Machine) (cpus idset.Set) {
	sockets := m.Objects[topo.Socket]
	if len(sockets) == 0 {
		sockets = m.Objects[topo.Host]
	}
	for _, pair := range g.cores {
		if pair[0] >= len(sockets) {
			continue
		}
		if first, end := m.Touching(topo.Core, sockets[pair[0]]); first+pair[1] < end {
			cpus = cpus.Union(m.Set(m.Objects[topo.Core][first+pair[1]]))
		}
	}
	return cpus.Intersect(m.Granted)
}

func (a *Allocation) mostSlots() (most int) {
	for _, n := range a.nodes {
		most = max(most, n.slots)
	}
	return most
}

func (a *Allocation) totalSlots() (total int) {
	for _, n := range a.nodes {
		total += n.slots
	}
	return total
}
