// Package report shows machines, plans, jobs, diagnoses and checks as text, JSON,
// SVG and HTML, and reads back the diagnoses and checks that were saved.
package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// A picture is what the text and the SVG both show.
type picture struct {
	title    string
	panels   []panel
	footer   []string
	hasRanks bool
}

// A panel is one machine.
type panel struct {
	heading []string
	bands   []band
}

// A band is cores that have a socket, a NUMA node and an L3 cache in common.
type band struct {
	label string
	cells []cell
}

// A cell is a core.
type cell struct {
	number  int
	cpus    idset.Set
	granted bool
	slow    bool
	ranks   idset.Set
}

// runs cuts cells where their ranks change.
func runs(cells []cell) (runs [][]cell) {
	for len(cells) > 0 {
		n := 1
		for n < len(cells) && cells[0].ranks != nil && slices.Equal(cells[n].ranks, cells[0].ranks) {
			n++
		}
		runs, cells = append(runs, cells[:n]), cells[n:]
	}
	return runs
}

func summary(m *topo.Machine) string {
	var parts []string
	for _, level := range []topo.Level{topo.Socket, topo.NUMA, topo.Core, topo.Thread} {
		if n := m.Count(level); n > 0 {
			parts = append(parts, words.Count(n, level.String()))
		}
	}
	text := strings.Join(parts, ", ")
	if m.Granted.Len() < len(m.CPUs) {
		text += "; only " + words.Numbered("CPU", m.Granted) + " granted"
	}
	if m.Quota > 0 {
		text += "; a CPU quota of " + words.Count(m.Quota, "core")
	}
	return text
}

// bands draws a machine. ranksOf is by core, or nil.
func bands(m *topo.Machine, ranksOf [][]int) (bands []band) {
	for number, core := range m.Objects[topo.Core] {
		var labels []string
		for _, level := range []topo.Level{topo.Socket, topo.NUMA, topo.L3} {
			// An L3 cache for every core or two would make a band of each.
			if n, ok := m.At(level, core.Lo); ok && (level == topo.Socket || m.Count(level) > 1) &&
				(level != topo.L3 || m.Count(level) > max(m.Count(topo.Socket), m.Count(topo.NUMA)) && m.Count(topo.Core) > 2*m.Count(level)) {
				labels = append(labels, level.String()+" "+strconv.Itoa(n))
			}
		}
		cpus := m.Set(core)
		c := cell{number: number, cpus: cpus, granted: len(cpus.Intersect(m.Granted)) > 0, slow: m.Slow.Has(cpus[0].Lo)}
		if c.slow {
			labels = append(labels, "efficiency cores")
		}
		if ranksOf != nil {
			c.ranks = idset.Of(ranksOf[number]...)
		}
		if label := strings.Join(labels, ", "); len(bands) == 0 || bands[len(bands)-1].label != label {
			bands = append(bands, band{label: label})
		}
		bands[len(bands)-1].cells = append(bands[len(bands)-1].cells, c)
	}
	return bands
}

func machinePicture(m *topo.Machine) picture {
	p := picture{title: summary(m), panels: []panel{{bands: bands(m, nil)}}}
	var caches []string
	for _, level := range []topo.Level{topo.L3, topo.L2, topo.L1} {
		if n := m.Count(level); n > 0 {
			caches = append(caches, words.Count(n, level.String()))
		}
	}
	if caches != nil {
		p.footer = append(p.footer, "It has "+words.List(caches)+".")
	}
	return p
}

// A fold is hosts with the same machine, whose ranks have the same CPUs.
type fold struct {
	names []string
	first place.Host
	ranks []int // of the first
}

func folds(plan *place.Plan, hosts []place.Host) (folds []*fold, used int) {
	ranks := make([][]int, len(hosts))
	var order []int
	for rank, host := range plan.Hosts {
		if ranks[host] == nil {
			order = append(order, host)
		}
		ranks[host] = append(ranks[host], rank)
	}
	shapes, kinds, byKey := map[*topo.Machine]int{}, map[string]int{}, map[string]*fold{}
	for _, host := range order {
		m := hosts[host].Machine
		if _, seen := shapes[m]; !seen {
			shape := fmt.Sprint(*m)
			if _, seen := kinds[shape]; !seen {
				kinds[shape] = len(kinds)
			}
			shapes[m] = kinds[shape]
		}
		key := strconv.AppendInt(nil, int64(shapes[m]), 10)
		for _, rank := range ranks[host] {
			key = plan.CPUs[rank].Append(append(key, ' '))
		}
		if byKey[string(key)] == nil {
			byKey[string(key)] = &fold{first: hosts[host], ranks: ranks[host]}
			folds = append(folds, byKey[string(key)])
		}
		byKey[string(key)].names = append(byKey[string(key)].names, hosts[host].Name)
	}
	return folds, len(order)
}

func planPicture(plan *place.Plan, hosts []place.Host) picture {
	const mostPanels = 6
	folds, used := folds(plan, hosts)
	p := picture{title: words.Count(len(plan.Hosts), "rank") + " on " + words.Count(used, "host"), hasRanks: true}
	if idle := len(hosts) - used; idle > 0 {
		p.title += ", and none on " + strconv.Itoa(idle) + " more"
	}
	for _, f := range folds[:min(len(folds), mostPanels)] {
		p.panels, used = append(p.panels, f.panel(plan)), used-len(f.names)
	}
	if used > 0 {
		p.footer = append(p.footer, fmt.Sprintf("Not drawn: %s, of %s. --json lists every rank.", words.Count(used, "more host"), words.Count(len(folds)-mostPanels, "kind")))
	}
	return p
}

func (f *fold) panel(plan *place.Plan) panel {
	m := f.first.Machine
	ranksOf := make([][]int, m.Count(topo.Core))
	var unbound []int
	whole := m.Holding(m.Granted)[topo.Core]
	for _, rank := range f.ranks {
		cores := whole
		if plan.CPUs[rank] != nil {
			cores = m.Holding(plan.CPUs[rank])[topo.Core]
		} else {
			unbound = append(unbound, rank)
		}
		for _, core := range cores {
			ranksOf[core] = append(ranksOf[core], rank)
		}
	}
	heading := f.first.Name + ": " + words.Ranks(idset.Of(f.ranks...))
	if len(unbound) == len(f.ranks) {
		heading += ", not bound"
	} else if unbound != nil {
		heading += "; " + words.Ranks(idset.Of(unbound...)) + " not bound"
	}
	p := panel{[]string{heading, summary(m)}, foldIdle(bands(m, ranksOf))}
	if others := f.names[1:]; len(others) > 0 {
		p.heading = append(p.heading, "The same, with their own ranks, on "+words.Count(len(others), "more host")+": "+words.List(others))
	}
	return p
}

// foldIdle makes one line of each stretch of bands that have no rank.
func foldIdle(all []band) (bands []band) {
	first := -1 // the stretch's first core
	for _, b := range all {
		if slices.ContainsFunc(b.cells, func(c cell) bool { return c.ranks != nil }) {
			bands, first = append(bands, b), -1
			continue
		}
		if first < 0 {
			bands, first = append(bands, band{}), b.cells[0].number
		}
		bands[len(bands)-1].label = words.Numbered("core", idset.Range(first, b.cells[len(b.cells)-1].number)) + ": no rank"
	}
	return bands
}
