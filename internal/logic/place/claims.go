package place

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file keeps the jobs on one host off each other's cores. It runs after Place:
// in each agent, which alone can claim a core without a race, and for "rankrun plan".

// CoreID returns the name by which all jobs on a machine know a core: its lowest CPU.
func CoreID(m *topo.Machine, core topo.Object) int { return slices.Min(m.CPUs[core.Lo:core.Hi]) }

// ResolveClaims claims the cores of one host's bindings against other jobs. claim
// takes a CoreID, and reports whether this job now has that core.
//
// If the bindings are movable, ranks leave a core that another job has for the
// nearest free one, and bindings is changed. The result is the CPUs that are still shared.
func ResolveClaims(m *topo.Machine, bindings []idset.Set, movable bool, claim func(id int) bool) (shared idset.Set) {
	var planned idset.Set
	for _, cpus := range bindings {
		planned = planned.Union(cpus)
	}
	var lost, spare []topo.Object
	for _, core := range m.Objects[topo.Core] {
		cpus := m.CPUs[core.Lo:core.Hi]
		if slices.ContainsFunc(cpus, planned.Has) {
			if !claim(CoreID(m, core)) {
				lost = append(lost, core)
			}
		} else if movable && slices.ContainsFunc(cpus, m.Granted.Has) {
			spare = append(spare, core)
		}
	}
	for _, core := range lost {
		slices.SortStableFunc(spare, func(a, b topo.Object) int {
			return cmp.Or(cmp.Compare(distance(m, core, a), distance(m, core, b)), cmp.Compare(a.Lo, b.Lo))
		})
		from := m.Set(core).Intersect(m.Granted)
		moved := false
		for i := 0; i < len(spare) && !moved; {
			to := m.Set(spare[i]).Intersect(m.Granted)
			// Ranks that have one hardware thread each need a core with as many. This one
			// stays in the list, since it may suit another lost core.
			if to.Len() < from.Len() && isDivided(bindings, from) {
				i++
				continue
			}
			if claim(CoreID(m, spare[i])) {
				move(bindings, from, to)
				moved = true
			}
			spare = slices.Delete(spare, i, i+1) // Either this job or another has it now.
		}
		if !moved {
			shared = shared.Union(from.Intersect(planned))
		}
	}
	return shared
}

// isDivided reports whether bindings hold different hardware threads of a core.
func isDivided(bindings []idset.Set, core idset.Set) bool {
	var first idset.Set
	for _, cpus := range bindings {
		if own := cpus.Intersect(core); first == nil {
			first = own
		} else if own != nil && !slices.Equal(own, first) {
			return true
		}
	}
	return false
}

// distance rates one core as a replacement for another; lower is better. Being an
// efficiency core costs most, then lying in another NUMA node, then in another socket.
func distance(m *topo.Machine, from, to topo.Object) (cost int) {
	differs := func(level topo.Level) bool {
		a, _ := m.At(level, from.Lo)
		b, _ := m.At(level, to.Lo)
		return a != b
	}
	if m.Slow.Has(m.CPUs[to.Lo]) {
		cost += 4
	}
	if differs(topo.NUMA) {
		cost += 2
	}
	if differs(topo.Socket) {
		cost++
	}
	return cost
}

// move replaces, in each binding, the hardware threads of one core with the matching
// ones of another. A binding that had all of the old core gets all of the new one.
func move(bindings []idset.Set, from, to idset.Set) {
	oldCPUs, newCPUs := slices.Collect(from.All()), slices.Collect(to.All())
	for i, cpus := range bindings {
		had := cpus.Intersect(from).Len()
		if had == 0 {
			continue
		}
		var moved []int
		for cpu := range cpus.All() {
			if thread := slices.Index(oldCPUs, cpu); thread >= 0 {
				cpu = newCPUs[thread%len(newCPUs)]
			}
			moved = append(moved, cpu)
		}
		if had == len(oldCPUs) {
			moved = append(moved, newCPUs...)
		}
		bindings[i] = idset.Of(moved...)
	}
}

// Avoid changes the plan as the agents would if the job started now, but claims
// nothing. claimed returns the CoreIDs that other jobs have on a host.
func (p *Plan) Avoid(hosts []Host, claimed func(host int) idset.Set) {
	ranksByHost := make([][]int, len(hosts))
	for rank, host := range p.Hosts {
		ranksByHost[host] = append(ranksByHost[host], rank)
	}
	movable := p.Claim == Movable
	for host, ranks := range ranksByHost {
		if len(ranks) == 0 || len(claimed(host)) == 0 {
			continue
		}
		bindings := make([]idset.Set, len(ranks))
		for i, rank := range ranks {
			bindings[i] = p.CPUs[rank]
		}
		isFree := func(id int) bool { return !claimed(host).Has(id) }
		shared := ResolveClaims(hosts[host].Machine, bindings, movable, isFree)
		if shared != nil {
			p.Warnings = append(p.Warnings, SharingWarning(hosts[host].Name, shared, movable))
		}
		for i, rank := range ranks {
			p.CPUs[rank] = bindings[i]
		}
	}
}

// SharingWarning words the warning about the CPUs that ResolveClaims returns.
func SharingWarning(host string, shared idset.Set, movable bool) string {
	fix := "Name other cores, or wait for that job to end."
	if movable {
		fix = "No free core is left. Run fewer ranks there, or wait for that job to end."
	}
	return fmt.Sprintf("on %s, ranks share %s with those of a job that runs already\n%s",
		host, words.Numbered("CPU", shared), fix)
}
