package cores

import (
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file words the lines of --report-bindings.

// Report tells the user the CPUs of each rank that was started.
func (b *Binder) Report() {
	for i, cpus := range b.masks {
		if cpus == nil {
			continue
		}
		assignment := b.launch.Ranks[i]
		how := "is bound to"
		if assignment.CPUs == nil {
			how = "is not bound, and may use"
		}
		holding := b.launch.Topology.Holding(cpus)
		where := words.Numbered("core", idset.Of(holding[topo.Core]...))
		if sockets := holding[topo.Socket]; sockets != nil {
			where = words.Numbered("socket", idset.Of(sockets...)) + ", " + where
		}
		rank := jobinfo.Proc{World: b.launch.World.ID, Rank: assignment.Rank}
		b.notice("%v on %s %s CPU %s (%s)", rank, b.hostname, how, cpus.String(), where)
	}
}
