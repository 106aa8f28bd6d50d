package place

import (
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file fills in the options that a request leaves out, as Open MPI 5 does.

// rules are a request's options with their defaults filled in.
type rules struct {
	pattern   Pattern
	level     topo.Level // of the objects that ranks are mapped to
	bind      topo.Level // of the objects that ranks are bound to; Host for no binding
	unit      topo.Level // Core or Thread
	width     int        // in units
	numbering Numbering
	lama      *lamaRules // nil unless LAMA maps the ranks

	hydra        bool // the hosts are given in Hydra's form, so Hydra's defaults apply
	overload     bool // a host's units are used again when all are taken
	crossSockets bool // a rank's units may lie in several sockets
}

// rulesFor takes a request that has passed Check. The default binding depends on
// the job's size, so bindLevel supplies it later.
func rulesFor(request Request) rules {
	m, b := request.Mapping, request.Binding
	firstApp := request.Apps[0]
	r := rules{
		pattern: m.Pattern,
		level:   m.Level,
		bind:    b.Level,
		width:   max(1, m.Width, m.Stride),
		hydra:   request.Wraps(firstApp.Hosts),
	}
	r.overload = b.Overload || r.hydra
	switch {
	case r.pattern == ByDevice && m.Span:
		r.pattern = ByNode
	case r.pattern == ByDevice, r.pattern == Unmapped && request.bindsBesideGPUs():
		r.pattern = BySlot
	case r.pattern == Unmapped:
		r.pattern = BySlot
		// "--bind-to X" alone also maps by X.
		if b.Level != topo.Host && m.Width <= 1 && m.List == nil && (firstApp.PerHost == 0 || r.hydra) {
			r.pattern = ByObject
			r.level = b.Level
		}
	}
	if request.LAMA != nil {
		r.lama, _ = request.LAMA.parse(request.Policy) // Check has seen any error.
	}
	r.unit = r.unitLevel(request)
	r.numbering = r.chooseNumbering(request.Policy)
	return r
}

// unitLevel returns Thread if the request counts, maps or binds by hardware thread, and otherwise Core.
func (r *rules) unitLevel(request Request) topo.Level {
	var byThread bool
	if r.lama != nil {
		byThread = request.ThreadsAsCores || r.lama.bind == topo.Thread
	} else {
		// With "--bind-to core", PE counts cores even if the slots count hardware threads.
		widthInCores := request.Mapping.Width > 1 && request.Binding.Level == topo.Core
		namesThreads := r.level == topo.Thread || request.Binding.Level == topo.Thread
		byThread = namesThreads || request.ThreadsAsCores && !widthInCores
	}
	if byThread {
		return topo.Thread
	}
	return topo.Core
}

// chooseNumbering returns the numbering of --rank-by, or else the one that follows
// the mapping. A sequence or a rankfile fixes the numbers, and overrides --rank-by.
func (r *rules) chooseNumbering(p Policy) Numbering {
	switch {
	case r.lama != nil:
		return r.lama.numbering
	case r.pattern.listsRanks():
		return AsPlaced
	case p.Ranking.Numbering != Unranked:
		return p.Ranking.Numbering
	case r.hydra:
		return AsPlaced
	case r.pattern == ByNode:
		return RoundHosts
	case r.pattern != ByObject:
		return HostByHost
	case p.Binding.Level != topo.Host && isWider(p.Binding.Level, r.level):
		// Open MPI 5 refuses a binding that is wider than the mapping. Open MPI 4 numbers it in this way.
		return HostByHost
	case p.Mapping.Span:
		return Span
	}
	return Fill
}

// isWider compares levels in Open MPI's fixed order. That is the order of
// topo.Level, except that sockets hold NUMA nodes.
func isWider(a, b topo.Level) bool {
	if a == topo.Socket && b == topo.NUMA || a == topo.NUMA && b == topo.Socket {
		return a == topo.Socket
	}
	return a < b
}

// bindLevel returns the level that the ranks of a job of this size are bound to while they are mapped.
func (r *rules) bindLevel(request Request, ranks int) topo.Level {
	m := request.Mapping
	switch {
	case request.bindsBesideGPUs():
		return topo.Host // They are bound once they have their GPUs.
	case request.Binding.Given || request.isDefault() || r.lama != nil:
		return request.Binding.Level // Even shares and LAMA bind by their own rules.
	case m.Width > 0 || m.Stride > 0 || m.List != nil:
		return r.unit
	case request.Oversubscribe && !r.hydra:
		return request.Binding.Level // That is Host, since no binding is given.
	case r.level != topo.Host:
		return r.level
	case ranks <= 2:
		return r.unit
	}
	return topo.NUMA
}

// claim returns how the plan reserves its cores.
func (r *rules) claim(p Request, fillsSlots bool) Claim {
	bind := r.bind
	switch {
	case r.lama != nil:
		bind = r.lama.bind
	case p.bindsBesideGPUs() && p.Mapping.Width > 0:
		bind = r.unit
	case p.bindsBesideGPUs():
		bind = p.Binding.Level
	case !p.isDefault():
	case p.Domains != nil && p.Domains.Size > 0:
		bind = p.Domains.Level
	case p.Domains == nil && p.TaskSize.CPUs > 0 && fillsSlots:
		bind = topo.Core
	}
	switch {
	case r.pattern == ByRankfile || p.Mapping.List != nil || len(p.Binding.Sets) > 0:
		return Fixed
	case bind >= topo.Core:
		return Movable
	}
	return NoClaim
}
