package alloc

import (
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// A grant is the CPUs that an allocation lists for a host.
type grant struct {
	cores  [][2]int    // a socket, and a core within it
	shares []idset.Set // one for each slot
}

// TaskCPUs returns the CPUs that Grid Engine has given one task: those of the
// cores in its SGE_BINDING that its mask allows. A task that is unbound has none.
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
	if n == nil || each == 0 || a.binding == "" {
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
	cpus, mode := drawn, "env"
	switch {
	case n.grant.shares != nil:
		for _, share := range n.grant.shares {
			cpus = cpus.Union(share)
		}
		h.Shares = n.grant.shares
	case n.grant.cores != nil:
		cpus, mode = n.grant.cpusOf(m), "pe"
	case m.Granted.Intersect(drawn).Len() == m.Granted.Len():
		mode = "set"
	}
	if cpus = cpus.Intersect(m.Set(m.Whole())); len(cpus) == 0 {
		return
	}
	if !slices.Equal(cpus, m.Granted) {
		confined := *m
		confined.Granted, h.Machine = cpus, &confined
	}
	if cores := len(m.Holding(cpus)[topo.Core]); cores < n.slots && a.binding != "" {
		h.Advice = fmt.Sprintf("Grid Engine has granted %s there for %d slots, and no more could be had. Ask for a core for each slot:\n  %s %s linear:%d",
			words.Count(cores, "core"), n.slots, a.binding, mode, a.mostSlots())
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
