package report

import (
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file lays out a check as an HTML document, with a heat map of each network.

// The measures of a heat map.
const (
	heatCellSize    = 28  // in pixels
	heatLabelWidth  = 130 // in pixels
	maxHeatLabels   = 65
	maxLabelLetters = 16
)

// HTML returns the check as one document.
func (c Check) HTML() string {
	content := htmlf("<h1>%s</h1>\n", c.summary()) + findingsTable(c.Findings)
	if c.Against != "" {
		content += htmlf("<h2>%s</h2>\n", c.comparisonHeading()) + findingsTable(c.Differences)
	}
	for _, n := range check.Networks(c.Paths) {
		content += c.heatMap(n)
	}
	return htmlDocument("rankrun check", content+bulletSection("Checked", c.checkedLines()))
}

func findingsTable(findings []check.Finding) markup {
	rows := each(findings, func(_ int, f check.Finding) markup {
		severity := htmlf(`<span class="cell %s">%s</span>`, f.Severity, f.Severity)
		return htmlf(`<tr><td>%s</td><td>%s<div class="setting">Fix: %s</div></td></tr>`+"\n",
			severity, f.Message, f.Fix)
	})
	return htmlf(`<table class="findings">%s</table>`+"\n", rows)
}

// heatMap has a row for each host that connects, and a column for each that accepts. Only one direction of a pair is
// timed, and both of its cells show that speed.
func (c Check) heatMap(n check.Network) markup {
	type direction struct{ from, to int }
	timed := map[direction]facts.Path{}
	for _, p := range n.Paths {
		if p.Bandwidth > 0 {
			timed[direction{p.From, p.To}] = p
		}
	}
	cells := each(n.Paths, func(_ int, p facts.Path) markup {
		if reverse, isTimed := timed[direction{p.To, p.From}]; isTimed && p.Bandwidth == 0 {
			p.Latency, p.Bandwidth = reverse.Latency, reverse.Bandwidth
		}
		return c.heatCell(n, p)
	})
	side := heatLabelWidth + heatCellSize*len(c.Hosts)
	viewBox := htmlf("-%d -%d %d %d", heatLabelWidth, heatLabelWidth, side, side)
	const legend = "Each row is a host that connects, and each column a host that accepts. " +
		"A square with ! is slow, and one with × has failed. Point at a square for its figures."
	return htmlf(`<h2>Pairs of hosts: %s</h2>
<svg class="pairs" role="img" aria-label="A heat map of the pairs" viewBox="%s" style="max-width:%dpx">%s%s</svg>
<p class="setting">%s</p>%s
`, n.Name, viewBox, side, c.heatLabels(), cells, legend, heatScale(n))
}

// heatScale shows which bandwidth each shade stands for. It is empty if no path was timed.
func heatScale(n check.Network) markup {
	if n.Bandwidth <= 0 {
		return ""
	}
	steps := each([]float64{0.25, 0.5, 0.75, 1}, func(_ int, share float64) markup {
		const format = ` <span class="shade" style="opacity:%.2f"></span> %s/s`
		return htmlf(format, share, words.Bytes(int64(share*n.Bandwidth)))
	})
	return htmlf(`<p class="setting">Bandwidth:%s or more</p>`, steps)
}

// heatLabels names the rows and the columns. Of many hosts it names only some, at even intervals.
func (c Check) heatLabels() markup {
	interval := (len(c.Hosts) + maxHeatLabels - 1) / maxHeatLabels
	return each(c.Hosts, func(i int, h facts.Host) markup {
		if i%interval != 0 {
			return ""
		}
		baseline := i*heatCellSize + 18
		name := clip(h.Name, maxLabelLetters)
		return htmlf(`<text class="from" x="-6" y="%d">%s</text>`, baseline, name) +
			htmlf(`<text class="to" transform="rotate(-90)" x="6" y="%d">%s</text>`, baseline, name)
	})
}

// A heatStyle is how the cell of a path looks.
type heatStyle struct {
	class, tooltip, mark string
	opacity              float64
}

func heatStyleOf(n check.Network, p facts.Path) heatStyle {
	switch speed := check.Speed(p.Latency, p.Bandwidth); {
	case p.Trouble != "":
		return heatStyle{class: "fault", tooltip: p.Trouble, mark: "×", opacity: 1}
	case n.IsSlow(p):
		return heatStyle{class: "warning", tooltip: speed, mark: "!", opacity: 1}
	case p.Bandwidth > 0:
		return heatStyle{class: "works", tooltip: speed, opacity: min(1, p.Bandwidth/n.Bandwidth)}
	}
	return heatStyle{class: "works", tooltip: "works", opacity: 0.15}
}

func (c Check) heatCell(n check.Network, p facts.Path) markup {
	const side = heatCellSize - 2
	style := heatStyleOf(n, p)
	content := htmlf("<title>%s to %s: %s</title>", c.Hosts[p.From].Name, c.Hosts[p.To].Name, style.tooltip) +
		htmlf(`<rect width="%d" height="%d" fill-opacity="%.2f"/>`, side, side, style.opacity) +
		htmlf(`<text x="13" y="18">%s</text>`, style.mark)
	return htmlf(`<g class="%s" transform="translate(%d %d)">%s</g>`,
		style.class, p.To*heatCellSize, p.From*heatCellSize, content)
}
