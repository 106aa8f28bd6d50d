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

// PlanText draws a plan for a terminal. Hosts that are alike are drawn once.
func PlanText(plan *place.Plan, hosts []place.Host) string { return planPicture(plan, hosts).text() }

// MachineText draws a machine for a terminal.
func MachineText(m *topo.Machine) string { return machinePicture(m).text() }

func (p picture) text() string {
	lines := []string{p.title}
	for _, panel := range p.panels {
		lines = append(append(lines, ""), panel.heading...)
		width := panel.cellWidth()
		for _, b := range panel.bands {
			if b.label != "" {
				lines = append(lines, "  "+b.label)
			}
			for cells := range slices.Chunk(b.cells, perRow(len(b.cells), 72/width)) {
				lines = append(lines, p.rows(cells, width)...)
			}
		}
	}
	if p.footer != nil {
		lines = append(append(lines, ""), p.footer...)
	}
	return words.Printable(strings.Join(lines, "\n") + "\n")
}

// perRow spreads cells evenly over as few rows as hold them.
func perRow(cells, most int) int {
	rows := (cells + max(1, most) - 1) / max(1, most)
	return max(1, (cells+rows-1)/max(1, rows))
}

// cellWidth leaves room for any core's CPUs, and for a few ranks in brackets.
func (p panel) cellWidth() int {
	const mostForRanks = 14
	width := 4
	for _, b := range p.bands {
		for _, run := range runs(b.cells) {
			width = max(width, min(mostForRanks, (len(run[0].ranks.String())+2+len(run)-1)/len(run)))
			for _, c := range run {
				width = max(width, len(c.cpus.String())+2, len(strconv.Itoa(c.number))+2)
			}
		}
	}
	return width
}

func (p picture) rows(cells []cell, width int) []string {
	cores, cpus, ranks := "   core ", "   CPU  ", "   rank "
	for _, c := range cells {
		cores += fmt.Sprintf(" %-*d", width-1, c.number)
		cpus += fmt.Sprintf(" %-*v", width-1, c.cpus)
	}
	for _, run := range runs(cells) {
		switch room := width*len(run) - 2; {
		case run[0].ranks != nil:
			ranks += fmt.Sprintf("[%-*s]", room, fit(run[0].ranks, room))
		case run[0].granted:
			ranks += fmt.Sprintf(" %-*s", room+1, "-")
		default:
			ranks += fmt.Sprintf(" %-*s", room+1, "x")
		}
	}
	rows := []string{cores, cpus, ranks}
	for i := range rows {
		rows[i] = strings.TrimRight(rows[i], " ")
	}
	if !p.hasRanks {
		return rows[:2]
	}
	return rows
}

// fit returns ranks in at most room characters.
func fit(ranks idset.Set, room int) string {
	for _, text := range []string{ranks.String(), words.Count(ranks.Len(), "rank")} {
		if len(text) <= room {
			return text
		}
	}
	return "+"
}
