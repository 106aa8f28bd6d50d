package report

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds the picture of a machine, which is drawn as text or as SVG.

// A picture is what the text and the SVG of a machine or a plan both show.
type picture struct {
	title    string
	panels   []panel
	footer   []string
	hasRanks bool
}

// A panel is one machine.
type panel struct {
	heading      []string
	bands        []band
	otherDevices []device // those that are under no band
	notes        []string
}

// A band is a series of cores that have a socket, a NUMA node and an L3 cache in common.
type band struct {
	label   string
	cells   []cell
	devices []device
}

// A cell is a core.
type cell struct {
	number  int
	cpus    idset.Set
	granted bool
	ranks   idset.Set // that may run on it
}

// runsOf joins neighbouring cells that have the same ranks. A cell with no ranks is a run of its own.
func runsOf(cells []cell) (runs [][]cell) {
	for len(cells) > 0 {
		n := 1
		for n < len(cells) && cells[0].ranks != nil && slices.Equal(cells[n].ranks, cells[0].ranks) {
			n++
		}
		runs = append(runs, cells[:n])
		cells = cells[n:]
	}
	return runs
}

// rows spreads a band's cells evenly over as few rows as hold them.
func (b band) rows(maxPerRow int) iter.Seq[[]cell] {
	count := divideRoundingUp(len(b.cells), max(1, maxPerRow))
	perRow := divideRoundingUp(len(b.cells), max(1, count))
	return slices.Chunk(b.cells, max(1, perRow))
}

func divideRoundingUp(a, b int) int { return (a + b - 1) / b }

// cellWidth returns, in characters, a width with room for any core's number and CPUs, and for a few ranks in brackets.
func (p panel) cellWidth() int {
	const minWidth, maxWidthForRanks, padding = 4, 14, 2
	width := minWidth
	for _, b := range p.bands {
		for _, run := range runsOf(b.cells) {
			forRanks := divideRoundingUp(len(run[0].ranks.String())+padding, len(run))
			width = max(width, min(forRanks, maxWidthForRanks))
			for _, c := range run {
				width = max(width, len(c.cpus.String())+padding, len(strconv.Itoa(c.number))+padding)
			}
		}
	}
	return width
}

// fitRanks returns ranks in at most room characters: their list, else their number, else a plus sign.
func fitRanks(ranks idset.Set, room int) string {
	for _, text := range []string{ranks.String(), words.Count(ranks.Len(), "rank")} {
		if len(text) <= room {
			return text
		}
	}
	return "+"
}

func machinePicture(m *topo.Machine) picture {
	p := picture{title: machineSummary(m), panels: []panel{{bands: bandsOf(m, nil)}}}
	p.panels[0].addDevices(m, nil)
	if caches := countObjects(m, topo.L3, topo.L2, topo.L1); caches != nil {
		p.footer = []string{"It has " + words.List(caches) + "."}
	}
	return p
}

// countObjects returns a phrase such as "2 sockets" for each of the levels that the machine has.
func countObjects(m *topo.Machine, levels ...topo.Level) (phrases []string) {
	for _, level := range levels {
		if n := m.Count(level); n > 0 {
			phrases = append(phrases, words.Count(n, level.String()))
		}
	}
	return phrases
}

func machineSummary(m *topo.Machine) string {
	text := strings.Join(countObjects(m, topo.Socket, topo.NUMA, topo.Core, topo.Thread), ", ")
	if gpus := countTraced(m.GPUs); gpus > 0 {
		text += ", " + words.Count(gpus, "GPU")
	}
	if m.Granted.Len() < len(m.CPUs) {
		text += "; only " + words.Numbered("CPU", m.Granted) + " granted"
	}
	if m.Quota > 0 {
		text += "; a CPU quota of " + words.Count(m.Quota, "core")
	}
	return text
}

// bandsOf sorts a machine's cores into bands. ranksByCore may be nil.
func bandsOf(m *topo.Machine, ranksByCore [][]int) (bands []band) {
	levels := labelledLevels(m)
	for number, core := range m.Objects[topo.Core] {
		cpus := m.Set(core)
		c := cell{number: number, cpus: cpus, granted: len(cpus.Intersect(m.Granted)) > 0}
		if ranksByCore != nil {
			c.ranks = idset.Of(ranksByCore[number]...)
		}
		var labels []string
		for _, level := range levels {
			if n, ok := m.At(level, core.Lo); ok {
				labels = append(labels, level.String()+" "+strconv.Itoa(n))
			}
		}
		if m.Slow.Has(cpus[0].Lo) {
			labels = append(labels, "efficiency cores")
		}
		if label := strings.Join(labels, ", "); len(bands) == 0 || bands[len(bands)-1].label != label {
			bands = append(bands, band{label: label})
		}
		last := &bands[len(bands)-1]
		last.cells = append(last.cells, c)
	}
	return bands
}

// labelledLevels returns the levels by which cores are sorted into bands: sockets, and the others where they say more.
// L3 caches are left out if there is one for every core or two, since each would then get a band of its own.
func labelledLevels(m *topo.Machine) []topo.Level {
	levels := []topo.Level{topo.Socket}
	if m.Count(topo.NUMA) > 1 {
		levels = append(levels, topo.NUMA)
	}
	caches := m.Count(topo.L3)
	if caches > max(1, m.Count(topo.Socket), m.Count(topo.NUMA)) && m.Count(topo.Core) > 2*caches {
		levels = append(levels, topo.L3)
	}
	return levels
}
