package report

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file draws a picture for a terminal.

// maxRowCharacters leaves room for the headings of the rows in 80 columns.
const maxRowCharacters = 72

// PlanText draws a plan for a terminal. Hosts that are alike are drawn once.
func PlanText(plan *place.Plan, hosts []place.Host) string { return planPicture(plan, hosts).text() }

// MachineText draws a machine for a terminal.
func MachineText(m *topo.Machine) string { return machinePicture(m).text() }

func (p picture) text() string {
	lines := []string{p.title}
	for _, panel := range p.panels {
		lines = append(append(lines, ""), panel.heading...)
		width, tagWidth := panel.cellWidth(), panel.tagWidth()
		for _, b := range panel.allBands() {
			if b.label != "" {
				lines = append(lines, "  "+b.label)
			}
			for cells := range b.rows(maxRowCharacters / width) {
				lines = append(lines, p.rowLines(cells, width)...)
			}
			for _, d := range b.devices {
				lines = append(lines, fmt.Sprintf("   %-*s  %s", tagWidth, d.tag(), d.detail))
			}
		}
		lines = append(lines, panel.notes...)
	}
	if p.footer != nil {
		lines = append(append(lines, ""), p.footer...)
	}
	return words.Printable(strings.Join(lines, "\n") + "\n")
}

// rowLines draws a row of cells. A core with no rank shows "-" if it is granted to the job, and otherwise "x".
func (p picture) rowLines(cells []cell, width int) []string {
	cores, cpus, ranks := "   core ", "   CPU  ", "   rank "
	for _, c := range cells {
		cores += fmt.Sprintf(" %-*d", width-1, c.number)
		cpus += fmt.Sprintf(" %-*v", width-1, c.cpus)
	}
	for _, run := range runsOf(cells) {
		switch room := width*len(run) - 2; {
		case run[0].ranks != nil:
			ranks += fmt.Sprintf("[%-*s]", room, fitRanks(run[0].ranks, room))
		case run[0].granted:
			ranks += fmt.Sprintf(" %-*s", room+1, "-")
		default:
			ranks += fmt.Sprintf(" %-*s", room+1, "x")
		}
	}
	lines := []string{cores, cpus, ranks}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	if !p.hasRanks {
		return lines[:2]
	}
	return lines
}
