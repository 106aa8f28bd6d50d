package place

import (
	"cmp"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file binds ranks as Intel's launcher, PALS and srun do: once the ranks have their hosts, each host is cut into
// domains of one size, and each of its ranks gets one.

// Domains says how to cut a host. If its ranks outnumber the domains, those are used again.
type Domains struct {
	Level topo.Level // a domain is Size objects of this level
	Size  int        // 0 for even shares
	Order DomainOrder

	FirstThreads bool      // only the first hardware thread of each core is used
	Excluded     idset.Set // CPUs that are not used
}

// A DomainOrder says which domains the ranks get, if there are more than enough. The first four names are Intel's.
type DomainOrder int

// The orders.
const (
	Bunch    DomainOrder = iota // each socket gets as many ranks, side by side
	Spread                      // the same, but as far apart as they can be
	Scatter                     // like Spread, but consecutive ranks are on different sockets
	Compact                     // side by side, from the host's first core
	Numbered                    // side by side in the order of the kernel's numbers, which ignores cores
)

// TaskSize is the CPUs that a scheduler has allotted to each task. They replace even shares on a host that has room.
type TaskSize struct {
	CPUs int // 0 if the scheduler does not say
	// CPUsPerHost is the most that it has allotted on one host, which shows whether it counts cores or hardware
	// threads. It is 0 if the scheduler is known to count cores.
	CPUsPerHost int
}

// domainsOn returns the domains that hold for a host, if any do.
func (p *planner) domainsOn(h *hostState) (d Domains, exist bool) {
	if p.Domains != nil {
		return *p.Domains, true
	}
	cpus := p.TaskSize.CPUs
	for _, app := range p.Apps {
		cpus = max(cpus, app.Threads)
	}
	// A user who runs fewer ranks than tasks probably has threads or children for the other tasks' CPUs.
	isSmall := func(share *binding) bool { return share.cpus.Len() < p.TaskSize.CPUs }
	if p.TaskSize.CPUs == 0 || !p.fillsSlots && !slices.ContainsFunc(h.defaultBindings(), isSmall) {
		return d, false
	}
	cores, threads := h.Count(topo.Core), h.Count(topo.Thread)
	d = Domains{Level: topo.Core, Size: cpus}
	if p.TaskSize.CPUsPerHost > cores || h.ranks*cpus > cores {
		perCore := threads / cores
		if d.Size = (cpus + perCore - 1) / perCore; h.ranks*d.Size > cores {
			d = Domains{Level: topo.Thread, Size: cpus}
		}
	}
	return d, h.ranks*d.Size <= h.Count(d.Level) && d.Size < h.Count(d.Level)
}

// checkDomains refuses domains that a host cannot have.
func (h *hostState) checkDomains(d Domains) error {
	if h.Granted.Intersect(d.Excluded).Len() == h.Granted.Len() {
		return h.allExcluded()
	}
	if h.Count(d.Level) == 0 {
		return h.noObjects(d.Level)
	}
	return nil
}

// A domainKey is all that the domains of one request depend on, besides the view.
type domainKey struct {
	level       topo.Level
	size, ranks int
}

// domainBindings returns a binding for each of n ranks.
func (v *view) domainBindings(d Domains, n int) []*binding {
	key := domainKey{d.Level, d.Size, n}
	if v.domains[key] == nil {
		sets := d.cut(d.usablePart(v.Machine), n)
		for i := range n {
			v.domains[key] = append(v.domains[key], v.bindToCPUs(sets[i%len(sets)]))
		}
	}
	return v.domains[key]
}

func (d Domains) usablePart(m *topo.Machine) *topo.Machine {
	var usable []int
	for _, core := range m.Objects[topo.Core] {
		cpus := slices.DeleteFunc(slices.Clone(m.CPUs[core.Lo:core.Hi]), d.Excluded.Has)
		if d.FirstThreads {
			cpus = cpus[:min(len(cpus), 1)]
		}
		usable = append(usable, cpus...)
	}
	return m.Only(idset.Of(usable...))
}

// cut returns at least one domain, in the order in which n ranks take them.
func (d Domains) cut(m *topo.Machine, n int) (sets []idset.Set) {
	switch {
	case d.Size == 0 || m.Count(d.Level) == 0:
		sets = evenSets(m, n)
	case d.Order == Numbered:
		for cpus := range slices.Chunk(slices.Sorted(slices.Values(m.CPUs)), d.Size) {
			if len(cpus) == d.Size || sets == nil {
				sets = append(sets, idset.Of(cpus...))
			}
		}
	default:
		if d.Order != Compact {
			sets = d.cutEachPart(m, n)
		}
		if sets == nil {
			sets = d.cutPart(m, m.Objects[d.Level])
		}
	}
	switch {
	case sets == nil: // One domain is larger than the host.
		return []idset.Set{m.Set(m.Whole())}
	case d.Order == Scatter:
		return alternateSockets(m, sets)
	}
	return sets
}

// evenSets returns nil if the ranks outnumber even the hardware threads.
func evenSets(m *topo.Machine, n int) (sets []idset.Set) {
	for _, unit := range []topo.Level{topo.Core, topo.Thread} {
		if n <= m.Count(unit) {
			for _, share := range newView(m, unit).evenShares(n) {
				sets = append(sets, share.cpus)
			}
			break
		}
	}
	return sets
}

// cutEachPart gives each NUMA node its part of n domains, if that is a whole number, and otherwise each socket. It
// returns nil if one of them lacks the room.
func (d Domains) cutEachPart(m *topo.Machine, n int) (sets []idset.Set) {
	levels := []topo.Level{topo.Socket}
	if nodes := m.Count(topo.NUMA); nodes > m.Count(topo.Socket) && n%nodes == 0 {
		levels = []topo.Level{topo.NUMA, topo.Socket}
	}
	for _, level := range levels {
		sets = nil
		for i, part := range m.Objects[level] {
			partsLeft := m.Count(level) - i
			wanted := (n - len(sets) + partsLeft - 1) / partsLeft
			all := d.cutPart(m, slices.DeleteFunc(slices.Clone(m.Objects[d.Level]), func(o topo.Object) bool {
				return o.Lo < part.Lo || o.Hi > part.Hi
			}))
			for j := range min(wanted, len(all)) {
				if d.Order != Bunch {
					j *= max(1, len(all)/wanted)
				}
				sets = append(sets, all[j])
			}
		}
		if len(sets) == n {
			return sets
		}
	}
	return nil
}

// cutPart returns the whole domains that some consecutive objects make.
func (d Domains) cutPart(m *topo.Machine, objects []topo.Object) (sets []idset.Set) {
	for domain := range slices.Chunk(objects, d.Size) {
		if len(domain) == d.Size {
			sets = append(sets, m.Set(domain...))
		}
	}
	return sets
}

// alternateSockets orders sets so that each socket gives one in turn.
func alternateSockets(m *topo.Machine, sets []idset.Set) (ordered []idset.Set) {
	turns, order := make([]int, len(sets)), make([]int, len(sets))
	counts := map[int]int{}
	for i, set := range sets {
		socket, _ := m.At(topo.Socket, slices.Index(m.CPUs, set[0].Lo))
		turns[i], order[i] = counts[socket], i
		counts[socket]++
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(turns[a], turns[b]) })
	for _, i := range order {
		ordered = append(ordered, sets[i])
	}
	return ordered
}
