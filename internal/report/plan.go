package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file makes the picture of a plan, in which hosts that are alike are drawn once.

const maxPanels = 6

func planPicture(plan *place.Plan, hosts []place.Host) picture {
	kinds := hostKinds(plan, hosts)
	p := picture{hasRanks: true}
	used, notDrawn := 0, 0
	for i, kind := range kinds {
		used += len(kind.names)
		if i < maxPanels {
			p.panels = append(p.panels, kind.panel(plan))
		} else {
			notDrawn += len(kind.names)
		}
	}
	p.title = words.Count(len(plan.Hosts), "rank") + " on " + words.Count(used, "host")
	if idle := len(hosts) - used; idle > 0 {
		p.title += ", and none on " + strconv.Itoa(idle) + " more"
	}
	if notDrawn > 0 {
		p.footer = []string{fmt.Sprintf("Not drawn: %s, of %s. --json lists every rank.",
			words.Count(notDrawn, "more host"), words.Count(len(kinds)-maxPanels, "kind"))}
	}
	return p
}

// A hostKind is the hosts that have equal machines, and whose ranks have the same CPUs and GPUs.
type hostKind struct {
	names []string
	first place.Host
	ranks []int // of the first host
}

// hostKinds sorts the hosts that have ranks into kinds, in the order of their first ranks.
func hostKinds(plan *place.Plan, hosts []place.Host) (kinds []*hostKind) {
	ranksByHost := make([][]int, len(hosts))
	var used []int
	for rank, host := range plan.Hosts {
		if ranksByHost[host] == nil {
			used = append(used, host)
		}
		ranksByHost[host] = append(ranksByHost[host], rank)
	}
	machines := machineNumbers{byPointer: map[*topo.Machine]int{}, byContent: map[string]int{}}
	byKey := map[string]*hostKind{}
	for _, host := range used {
		key := strconv.AppendInt(nil, int64(machines.of(hosts[host].Machine)), 10)
		for _, rank := range ranksByHost[host] {
			key = plan.CPUs[rank].Append(append(key, ' '))
			for _, gpu := range plan.GPUsOf(rank) {
				key = strconv.AppendInt(append(key, '+'), int64(gpu), 10)
			}
		}
		kind := byKey[string(key)]
		if kind == nil {
			kind = &hostKind{first: hosts[host], ranks: ranksByHost[host]}
			byKey[string(key)] = kind
			kinds = append(kinds, kind)
		}
		kind.names = append(kind.names, hosts[host].Name)
	}
	return kinds
}

// machineNumbers gives equal machines the same number. Many hosts share one Machine, whose content is then compared
// only once.
type machineNumbers struct {
	byPointer map[*topo.Machine]int
	byContent map[string]int
}

func (numbers machineNumbers) of(m *topo.Machine) int {
	if _, known := numbers.byPointer[m]; !known {
		content := fmt.Sprint(*asPlanned(m))
		if _, known := numbers.byContent[content]; !known {
			numbers.byContent[content] = len(numbers.byContent)
		}
		numbers.byPointer[m] = numbers.byContent[content]
	}
	return numbers.byPointer[m]
}

// asPlanned returns what a plan shows of a machine. That leaves out the adapters that are only for TCP.
func asPlanned(m *topo.Machine) *topo.Machine {
	devices := m.WithoutIdentities()
	devices.Adapters = m.Fabric()
	if len(devices.GPUs) == 0 {
		devices.Remark = ""
	}
	return m.With(devices)
}

// panel draws the first host of the kind. A rank that is not bound appears on all cores that are granted.
func (k *hostKind) panel(plan *place.Plan) panel {
	m := asPlanned(k.first.Machine)
	ranksByCore := make([][]int, m.Count(topo.Core))
	var unbound []int
	grantedCores := m.Holding(m.Granted)[topo.Core]
	for _, rank := range k.ranks {
		cores := grantedCores
		if plan.CPUs[rank] != nil {
			cores = m.Holding(plan.CPUs[rank])[topo.Core]
		} else {
			unbound = append(unbound, rank)
		}
		for _, core := range cores {
			ranksByCore[core] = append(ranksByCore[core], rank)
		}
	}
	heading := k.first.Name + ": " + words.Ranks(idset.Of(k.ranks...))
	if len(unbound) == len(k.ranks) {
		heading += ", not bound"
	} else if unbound != nil {
		heading += "; " + words.Ranks(idset.Of(unbound...)) + " not bound"
	}
	p := panel{heading: []string{heading, machineSummary(m)}, bands: bandsOf(m, ranksByCore)}
	p.addDevices(m, k.gpuUses(plan))
	p.bands = foldIdleBands(p.bands)
	if others := k.names[1:]; len(others) > 0 {
		count := words.Count(len(others), "more host")
		p.heading = append(p.heading, "The same, with their own ranks, on "+count+": "+words.List(others))
	}
	return p
}

// gpuUses returns, for each GPU of the first host, the ranks that have it.
func (k *hostKind) gpuUses(plan *place.Plan) []gpuUse {
	m := k.first.Machine
	ranks, distant := make([][]int, len(m.GPUs)), make([][]int, len(m.GPUs))
	for _, rank := range k.ranks {
		cpus := plan.CPUs[rank]
		if cpus == nil {
			cpus = m.Granted
		}
		for _, gpu := range plan.GPUsOf(rank) {
			ranks[gpu] = append(ranks[gpu], rank)
			if m.GPUs[gpu].IsDistantFrom(cpus) {
				distant[gpu] = append(distant[gpu], rank)
			}
		}
	}
	uses := make([]gpuUse, len(m.GPUs))
	for gpu := range uses {
		uses[gpu] = gpuUse{ranks: idset.Of(ranks[gpu]...), distant: idset.Of(distant[gpu]...)}
	}
	return uses
}

// foldIdleBands replaces each series of bands that have no rank by a single label, above all their devices.
func foldIdleBands(all []band) (bands []band) {
	firstIdleCore := -1 // of the present series
	for _, b := range all {
		if slices.ContainsFunc(b.cells, func(c cell) bool { return c.ranks != nil }) {
			bands = append(bands, b)
			firstIdleCore = -1
			continue
		}
		if firstIdleCore < 0 {
			bands = append(bands, band{})
			firstIdleCore = b.cells[0].number
		}
		idleCores := idset.Range(firstIdleCore, b.cells[len(b.cells)-1].number)
		last := &bands[len(bands)-1]
		last.label = words.Numbered("core", idleCores) + ": no rank"
		last.devices = append(last.devices, b.devices...)
	}
	return bands
}
