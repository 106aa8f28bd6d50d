package place

import (
	"cmp"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// CoreID is what all jobs on a machine call a core: its lowest CPU.
func CoreID(m *topo.Machine, core topo.Object) int { return slices.Min(m.CPUs[core.Lo:core.Hi]) }

// ResolveClaims claims the cores of one host's bindings against other jobs. claim
// takes a CoreID, and reports whether this job now has that core.
//
// If they are movable, ranks leave a core that another job has for the nearest
// free one, and bindings is changed. Settle returns the CPUs that are still shared.
func ResolveClaims(m *topo.Machine, bindings []idset.Set, movable bool, claim func(id int) bool) (shared idset.Set) {
	var planned idset.Set
	for _, cpus := range bindings {
		planned = planned.Union(cpus)
	}
	var lost, spare []topo.Object
	for _, core := range m.Objects[topo.Core] {
		switch cpus := m.CPUs[core.Lo:core.Hi]; {
		case !slices.ContainsFunc(cpus, planned.Has):
			if movable && slices.ContainsFunc(cpus, m.Granted.Has) {
				spare = append(spare, core)
			}
		case !claim(CoreID(m, core)):
			lost = append(lost, core)
		}
	}
	for _, core := range lost {
		slices.SortStableFunc(spare, func(a, b topo.Object) int {
			return cmp.Or(cmp.Compare(distance(m, core, a), distance(m, core, b)), cmp.Compare(a.Lo, b.Lo))
		})
		from := m.Set(core).Intersect(m.Granted)
		found := false
		for i := 0; i < len(spare) && !found; {
			to := m.Set(spare[i]).Intersect(m.Granted)
			if to.Len() < from.Len() && isSplit(bindings, from) {
				i++ // ranks with a thread each would land on the same one
				continue
			}
			if found = claim(CoreID(m, spare[i])); found {
				move(bindings, from, to)
			}
			spare = slices.Delete(spare, i, i+1)
		}
		if !found {
			shared = shared.Union(from.Intersect(planned))
		}
	}
	return shared
}

// isSplit reports whether bindings hold different threads of a core.
func isSplit(bindings []idset.Set, core idset.Set) bool {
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

// Avoid changes the plan as a start would, while other jobs have the cores that claimed returns for a host.
func (p *Plan) Avoid(hosts []Host, claimed func(host int) idset.Set) {
	ranks := make([][]int, len(hosts))
	for rank, host := range p.Hosts {
		ranks[host] = append(ranks[host], rank)
	}
	for host, local := range ranks {
		if len(local) == 0 || len(claimed(host)) == 0 {
			continue
		}
		bindings := make([]idset.Set, len(local))
		for i, rank := range local {
			bindings[i] = p.CPUs[rank]
		}
		if shared := ResolveClaims(hosts[host].Machine, bindings, p.Claim == Movable, func(id int) bool { return !claimed(host).Has(id) }); shared != nil {
			p.Warnings = append(p.Warnings, SharingWarning(hosts[host].Name, shared, p.Claim == Movable))
		}
		for i, rank := range local {
			p.CPUs[rank] = bindings[i]
		}
	}
}

// SharingWarning tells of the CPUs that Settle returns.
func SharingWarning(host string, shared idset.Set, movable bool) string {
	fix := "Name other cores, or wait for that job to end."
	if movable {
		fix = "No free core is left. Run fewer ranks there, or wait for that job to end."
	}
	return "on " + host + ", ranks share " + words.Numbered("CPU", shared) + " with those of a job that runs already\n" + fix
}

// distance ranks a stand-in for a core: speed counts most, then memory, then the socket.
func distance(m *topo.Machine, from, to topo.Object) (d int) {
	if m.Slow.Has(m.CPUs[to.Lo]) {
		d = 1
	}
	for _, level := range []topo.Level{topo.NUMA, topo.Socket} {
		a, _ := m.At(level, from.Lo)
		b, _ := m.At(level, to.Lo)
		if d *= 2; a != b {
			d++
		}
	}
	return d
}

// move gives each binding the threads of one core for those of another.
func move(bindings []idset.Set, from, to idset.Set) {
	old, fresh := slices.Collect(from.All()), slices.Collect(to.All())
	for i, cpus := range bindings {
		had := cpus.Intersect(from).Len()
		if had == 0 {
			continue
		}
		var moved []int
		for cpu := range cpus.All() {
			if thread := slices.Index(old, cpu); thread >= 0 {
				cpu = fresh[thread%len(fresh)]
			}
			moved = append(moved, cpu)
		}
		if had == len(old) {
			moved = append(moved, fresh...)
		}
		bindings[i] = idset.Of(moved...)
	}
}
