package place

import (
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds what Place takes and what it returns.

// MaxRanks is the largest number of ranks in one world.
const MaxRanks = 1 << 24

// A Host is a machine that may take ranks.
type Host struct {
	Name    string
	Machine *topo.Machine // with at least one CPU granted
	Busy    int           // the ranks that run there already
	Local   bool          // the launcher runs there

	Shares []idset.Set // the CPUs that a scheduler has chosen for each slot
	Advice string      // how to get a core for each slot from the scheduler, if some slots lack one
}

// A Cluster is the machines that a Request's host lists name.
type Cluster struct {
	Hosts []Host
	Index func(hostlist.Host) int // returns the index in Hosts of a name, or -1
}

// An App asks for the ranks of one program. Apps that point to the same list share its slots.
type App struct {
	Count   int // 0 for as many as there is room for
	PerHost int // 0 to fill each host's slots
	Hosts   *hostlist.List
	Lines   []hostlist.Host // the host of each rank, for the pattern InSequence
	Threads int             // its OMP_NUM_THREADS; 0 if it has none
}

// A Request asks for the ranks of one world. It must have at least one app.
type Request struct {
	Apps []App
	Policy
	Oversubscribe   bool
	NoOversubscribe bool // the user has forbidden it, which also holds for LAMA
	ThreadsAsCores  bool
	TaskSize        TaskSize

	// MoreSlots returns the line that asks the scheduler for enough slots. It is nil outside an allocation.
	MoreSlots func(Shortage) string
	// SlotsRemark, if set, returns a last line for the refusal of too many ranks, or "".
	SlotsRemark func() string
}

// A Shortage describes a request for more ranks than there are slots.
type Shortage struct {
	Ranks, Slots int
	PerHost      int // 0 if the ranks may be spread in any way
	Cores        int // of one host, granted or not
}

// A Claim says whether a job reserves its cores against other jobs on the same host.
type Claim int

// The claims.
const (
	NoClaim Claim = iota // ranks are unbound, or bound to more than a core
	Fixed                // the user has named the cores, so they are kept even if another job has them
	Movable              // a core that another job has is exchanged for a free one
)

// A Plan says where each rank runs.
type Plan struct {
	Hosts    []int       // by rank: an index in Cluster.Hosts
	CPUs     []idset.Set // by rank; nil for a rank that is not bound
	GPUs     [][]int     // by rank: numbers in its host's Machine; nil if the request asks for none. Ranks share them.
	AppSizes []int
	Slots    int // in all lists
	Claim    Claim
	Crowded  map[int]bool // by host: ranks must take turns at a hardware thread
	Warnings []string
}

// GPUsOf returns the numbers of a rank's GPUs, or nil if it has none.
func (p *Plan) GPUsOf(rank int) []int {
	if p.GPUs == nil {
		return nil
	}
	return p.GPUs[rank]
}
