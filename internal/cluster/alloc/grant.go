package alloc

import (
	"cmp"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file works out which CPUs a scheduler has granted on a host. Most schedulers only set the affinity mask of
// their task, which the agent reports by itself. Some list CPUs in the allocation, or in a variable of each task.

// A grant is the CPUs that an allocation lists for a host, in one of two forms.
type grant struct {
	cores  []socketCore
	shares []idset.Set // the CPUs of each slot
}

// A socketCore names a core by the index of its socket, and its index within that.
type socketCore struct{ socket, core int }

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

// ExtraTasks returns how many further tasks must be started on a host, so that there is a core for each slot in use.
// That is 0 unless the scheduler grants cores to each task. taskCPUs is what the host's first task was granted.
// a may be nil.
func (a *Allocation) ExtraTasks(host hostlist.Host, slotsInUse int, m *topo.Machine, taskCPUs idset.Set) int {
	n := a.find(host)
	coresPerTask := len(m.Holding(taskCPUs)[topo.Core])
	if n == nil || coresPerTask == 0 || !a.coresByTask {
		return 0
	}
	needed := ceilDiv(min(n.slots, slotsInUse), coresPerTask)
	possible := m.Count(topo.Core) / coresPerTask
	return min(needed, possible) - 1
}

// Confine restricts h to the CPUs that the scheduler has granted on it. Those listed in the allocation win over
// taskCPUs, which is the union of TaskCPUs for the host's tasks. With neither, h keeps its agent's affinity mask.
// a may be nil.
func (a *Allocation) Confine(h *place.Host, login hostlist.Host, taskCPUs idset.Set) {
	m := h.Machine
	n := cmp.Or(a.find(login), &allocatedHost{})
	cpus, from := taskCPUs, fromTasks
	switch {
	case n.grant.shares != nil:
		for _, share := range n.grant.shares {
			cpus = cpus.Union(share)
		}
		h.Shares = n.grant.shares
	case n.grant.cores != nil:
		cpus, from = n.grant.cpusOf(m), fromList
	case m.Granted.Intersect(taskCPUs).Len() == m.Granted.Len():
		from = fromMask
	}
	cpus = cpus.Intersect(m.Set(m.Whole()))
	if len(cpus) == 0 {
		return
	}
	if !slices.Equal(cpus, m.Granted) {
		confined := *m // Hosts that are alike share a Machine, so it must not be changed.
		confined.Granted = cpus
		h.Machine = &confined
	}
	if cores := len(m.Holding(cpus)[topo.Core]); cores < n.slots && a.tooFewCores != nil {
		h.Advice = a.tooFewCores(from, cores, n.slots)
	}
}

// cpusOf returns the CPUs of the listed cores that the machine has and its mask allows.
func (g grant) cpusOf(m *topo.Machine) (cpus idset.Set) {
	sockets := m.Objects[topo.Socket]
	if len(sockets) == 0 {
		sockets = m.Objects[topo.Host]
	}
	for _, c := range g.cores {
		if c.socket >= len(sockets) {
			continue
		}
		if first, end := m.Touching(topo.Core, sockets[c.socket]); first+c.core < end {
			cpus = cpus.Union(m.Set(m.Objects[topo.Core][first+c.core]))
		}
	}
	return cpus.Intersect(m.Granted)
}
