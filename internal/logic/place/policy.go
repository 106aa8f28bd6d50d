package place

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds the mapping, binding and ranking options, and checks that they agree.

// A Policy is what the mapping and binding options ask for. The zero value asks for even shares.
type Policy struct {
	Mapping Mapping
	Binding Binding
	Ranking Ranking
	Domains *Domains // if set, they replace even shares
	LAMA    *LAMA    // if set, LAMA maps the ranks, and the other fields supply its defaults

	GPUsPerRank int // 0 unless --gpus-per-rank is given
	// GPUsByLocalRank says that ranks see all GPUs, so that the program will choose among them by its local rank.
	GPUsByLocalRank bool
}

// A Pattern is the order in which ranks are mapped to hosts and objects.
type Pattern int

// The patterns.
const (
	Unmapped   Pattern = iota // no --map-by is given
	BySlot                    // fill one host after another
	ByNode                    // one rank for each host in turn
	ByObject                  // fill one host after another, with one rank for each of its objects in turn
	ByDevice                  // fill one host after another, with one rank, or Each ranks, for each of its GPUs
	PerObject                 // a fixed number on each object (ppr)
	InSequence                // one rank for each line of the host file (seq)
	ByRankfile                // one rank for each line of a rankfile
)

// listsRanks reports whether a file names the host of each rank.
func (p Pattern) listsRanks() bool { return p == InSequence || p == ByRankfile }

// fixesCounts reports whether the pattern, and not the slots, decides how many ranks a host gets.
func (p Pattern) fixesCounts() bool { return p == PerObject || p.listsRanks() }

// A Mapping is the value of --map-by.
type Mapping struct {
	Pattern Pattern
	Level   topo.Level // of the objects of ByObject and PerObject
	Each    int        // the ranks on each object of PerObject, or on each GPU of ByDevice; else 0
	Span    bool       // ByObject takes the objects of all hosts in turn
	Width   int        // PE, the cores of each rank; 0 if not given
	Stride  int        // Hydra's core:N, the distance from one rank's first core to the next rank's
	NoLocal bool       // no rank runs on the launcher's host
	Devices DeviceMapping
	File    string // of InSequence and ByRankfile
	Pins    []Pin  // the rankfile's lines, by rank
	// Physical says that the rankfile has the kernel's CPU numbers.
	Physical bool

	List    []int // pe-list, the only cores to use, by logical number
	Ordered bool  // each rank gets one core of List, and not all
}

// A DeviceMapping is the modifiers of ByDevice.
type DeviceMapping struct {
	Count      int        // NDEV, the GPUs of each rank; 0 if not given
	Shared     bool       // ranks may outnumber the GPUs
	Interleave topo.Level // consecutive ranks get GPUs on different objects of this level; Host for no such rule
}

// A Binding is the value of --bind-to.
type Binding struct {
	Given       bool
	Level       topo.Level // Host for none
	Overload    bool
	IfSupported bool // the job goes on if the kernel refuses the binding

	// Sets is Hydra's "user:", the CPUs of each of a host's ranks. If it is empty but
	// not nil, it is Hydra's "rr", which gives each rank the next granted CPU.
	Sets []idset.Set
	// SetsFrom names the option or variable that Sets is from, if that is not --bind-to.
	SetsFrom string
	// SkipsUngranted leaves out those of Sets that the job may not use, which are otherwise refused.
	SkipsUngranted bool
}

// A Numbering is the order in which mapped ranks get their numbers.
type Numbering int

// The numberings.
const (
	Unranked     Numbering = iota // no --rank-by is given
	AsPlaced                      // in the order of mapping
	HostByHost                    // all ranks of a host, in the order of mapping, and then the next host's
	RoundHosts                    // one rank of each host in turn
	Fill                          // all ranks of an object, and then the next object's
	CycleObjects                  // host by host, one rank of each object in turn
	Span                          // one rank of each object in turn, across all hosts
)

// goesByObject reports whether the numbering depends on the objects that hold the ranks.
func (n Numbering) goesByObject() bool { return n == Fill || n == CycleObjects || n == Span }

// A Ranking is the value of --rank-by.
type Ranking struct {
	Numbering Numbering
	Level     topo.Level // of the objects to go by; Host for those that ranks are mapped to
}

// Check refuses options that contradict each other.
func (r *Request) Check() error {
	if r.LAMA != nil {
		if r.Mapping.Pattern == ByDevice {
			return errors.New("LAMA cannot map by device; use --gpus-per-rank with it")
		}
		_, err := r.LAMA.parse(r.Policy)
		return err
	}
	m, b := r.Mapping, r.Binding
	needsCores := m.Width > 1 || m.Stride > 1 || m.List != nil && b.Level != topo.Host
	hasPerHost := slices.ContainsFunc(r.Apps, func(app App) bool { return app.PerHost > 0 })
	needsObjects := (r.Ranking.Numbering == Fill || r.Ranking.Numbering == Span) && r.Ranking.Level == topo.Host
	hasObjects := m.Level != topo.Host || m.Pattern == Unmapped
	switch {
	case needsCores && b.Given && b.Level < topo.Core:
		return errors.New("PE and pe-list bind ranks to cores; leave out --bind-to, or make it core or hwthread")
	case r.Domains != nil && !r.isDefault():
		return errors.New("a binding to several sockets, NUMA nodes or caches goes with no mapping; leave out --map-by")
	case m.Devices != DeviceMapping{} && m.Pattern != ByDevice:
		return errors.New("NDEV, SHARED and INTERLEAVE go only with a mapping by device; put device=gpu before them")
	case m.Pattern == ByDevice && r.namesCPUs():
		return errors.New("a mapping by device chooses the CPUs itself; use --gpus-per-rank with CPUs that you name")
	case (m.Pattern.fixesCounts() || m.Each > 0) && hasPerHost:
		return errors.New("a count for each host cannot be added to ppr, seq or a rankfile; leave out -N or -ppn")
	case m.Ordered && m.List == nil:
		return errors.New("ORDERED needs a list of cores; write --map-by pe-list=1,4:ordered")
	case m.Width > 1 && (m.List != nil || m.Pattern == ByRankfile):
		return errors.New("PE cannot be added to cores that are named outright; leave out one of the two")
	case m.Pattern == ByRankfile && m.File == "":
		return errors.New("the rankfile has no name; write --map-by rankfile:file=FILE")
	case m.File != "" && !m.Pattern.listsRanks():
		return errors.New("FILE goes only with seq and rankfile; write --map-by rankfile:file=FILE")
	case needsObjects && !hasObjects:
		return errors.New("--rank-by fill and span go by the objects that ranks are mapped to; " +
			"map by one, as in --map-by socket")
	}
	return nil
}

// isDefault reports whether no option speaks of CPUs, so that ranks get even shares or domains.
func (p Policy) isDefault() bool {
	m := p.Mapping
	return m.Pattern == Unmapped && m.Width == 0 && m.List == nil && !p.Binding.Given && p.LAMA == nil
}

// UsesGPUs reports whether ranks are to be given GPUs.
func (p Policy) UsesGPUs() bool { return p.GPUsPerRank > 0 || p.Mapping.Pattern == ByDevice }

// gpusEach returns the number of GPUs that a rank gets, if the policy uses any.
func (p *Policy) gpusEach() int { return cmp.Or(p.Mapping.Devices.Count, p.GPUsPerRank, 1) }

// bindsBesideGPUs reports whether the GPUs decide where on its host a rank runs, since no other option does.
func (p *Policy) bindsBesideGPUs() bool {
	m := p.Mapping
	choosesCPUs := m.Level != topo.Host || m.Pattern == ByRankfile || m.Stride > 0 || p.namesCPUs() ||
		p.Domains != nil || p.LAMA != nil
	return p.UsesGPUs() && !choosesCPUs
}

// namesCPUs reports whether pe-list, "user:" or "rr" gives each rank its CPUs.
func (p *Policy) namesCPUs() bool { return p.Mapping.List != nil || p.Binding.Sets != nil }

// Wraps reports whether a list is used in Hydra's way: each mention of a host gets
// its ranks in turn, and the list starts again while ranks are left.
func (p Policy) Wraps(list *hostlist.List) bool {
	m := p.Mapping
	fillsHosts := m.Pattern != ByNode && m.Pattern != ByDevice && !m.Pattern.fixesCounts() && !m.Span
	return list.Style == hostlist.Hydra && fillsHosts && p.LAMA == nil
}

// ForChildren returns the policy for ranks that are spawned later. They inherit this
// one, unless it names positions that the first ranks hold, or gives those GPUs. In that case they are not bound.
func (p Policy) ForChildren() Policy {
	if p.LAMA != nil || p.Mapping.Pattern.fixesCounts() || p.namesCPUs() || p.UsesGPUs() {
		return Policy{Binding: Binding{Given: true}}
	}
	return p
}
