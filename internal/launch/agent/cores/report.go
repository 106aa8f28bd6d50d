package cores

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file words the lines of --report-bindings.

// Report tells the user the CPUs of each rank that was started, its GPUs, and the devices beside it.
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
		devices := describeDevices(b.launch.Topology.Devices, cpus, assignment.GPUs)
		b.notice("%v on %s %s CPU %s (%s)%s", rank, b.hostname, how, cpus.String(), where, devices)
	}
}

// describeDevices returns the end of a rank's line. It names the rank's own GPUs, or if it was given none the granted
// ones beside its CPUs, and then the adapters of a fabric that are beside those.
func describeDevices(devices topo.Devices, cpus idset.Set, own []int) (text string) {
	var beside []string
	granted := devices.GrantedGPUs()
	near := slices.DeleteFunc(slices.Clone(granted), func(n int) bool {
		return len(devices.GPUs[n].Near.Intersect(cpus)) == 0
	})
	mayBeNear := func(n int) bool { return !devices.GPUs[n].IsDistantFrom(cpus) }
	switch {
	case len(own) > 0:
		text = "; has " + describeGPUs(devices, cpus, own)
	case len(near) > 0:
		beside = append(beside, words.Numbered("GPU", idset.Of(near...)))
	case len(granted) > 0 && !slices.ContainsFunc(granted, mayBeNear):
		text = "; distant from all of the job's GPUs"
	}
	for _, adapter := range devices.Fabric() {
		if len(adapter.Near.Intersect(cpus)) > 0 {
			beside = append(beside, adapter.Title())
		}
	}
	if beside != nil {
		text += "; beside " + words.List(beside)
	}
	return text
}

func describeGPUs(devices topo.Devices, cpus idset.Set, numbers []int) string {
	var phrases []string
	for _, number := range numbers {
		gpu := devices.GPUs[number]
		where := gpu.Place()
		if gpu.IsDistantFrom(cpus) {
			where += ", distant"
		}
		phrases = append(phrases, fmt.Sprintf("GPU %d (%s)", number, where))
	}
	return strings.Join(phrases, ", ")
}
