package report

import (
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// HTML returns one page, with a heat map of each network.
func (c Check) HTML() string {
	var differences markup
	if c.Against != "" {
		differences = tag("<h2>%s</h2>\n%s", c.comparison(), findingsTable(c.Differences))
	}
	return wholePage("rankrun check", tag("<h1>%s</h1>\n%s%s%s%s", c.summary(), findingsTable(c.Findings), differences,
		each(check.Networks(c.Paths), c.heatMap), bullets("Checked", c.hostLines())))
}

func findingsTable(findings []check.Finding) markup {
	return tag("<table class=\"findings\">%s</table>\n", each(findings, func(_ int, f check.Finding) markup {
		return tag(`<tr><td><span class="cell %s">%[1]s</span></td><td>%s<div class="setting">Fix: %s</div></td></tr>`+"\n", string(f.Severity), f.Message, f.Fix)
	}))
}

// heatMap has a row for each caller. Only one way of a pair is timed, and both show that.
func (c Check) heatMap(_ int, n check.Network) markup {
	const cell, margin, mostLabelled = 28, 130, 65
	timed := map[[2]int]facts.Path{}
	for _, p := range n.Paths {
		if p.Bandwidth > 0 {
			timed[[2]int{p.To, p.From}] = p
		}
	}
	cells := each(n.Paths, func(_ int, p facts.Path) markup {
		if back, ok := timed[[2]int{p.From, p.To}]; ok && p.Bandwidth == 0 {
			p.Latency, p.Bandwidth = back.Latency, back.Bandwidth
		}
		class, title, mark, strength := "works", "works", "", 0.15
		switch {
		case p.Trouble != "":
			class, title, mark, strength = "fault", p.Trouble, "×", 1
		case n.IsSlow(p):
			class, title, mark, strength = "warning", check.Speed(p.Latency, p.Bandwidth), "!", 1
		case p.Bandwidth > 0:
			title, strength = check.Speed(p.Latency, p.Bandwidth), min(1, p.Bandwidth/n.Bandwidth)
		}
		return tag(`<g class="%s" transform="translate(%d %d)"><title>%s to %s: %s</title><rect width="%d" height="%[7]d" fill-opacity="%.2f"/><text x="13" y="18">%s</text></g>`,
			class, p.To*cell, p.From*cell, c.Hosts[p.From].Name, c.Hosts[p.To].Name, title, cell-2, strength, mark)
	})
	step := (len(c.Hosts) + mostLabelled - 1) / mostLabelled
	labels := each(c.Hosts, func(i int, h facts.Host) markup {
		if i%step != 0 {
			return ""
		}
		return tag(`<text class="from" x="-6" y="%d">%s</text><text class="to" transform="rotate(-90)" x="6" y="%[1]d">%[2]s</text>`, i*cell+18, clip(h.Name, 16))
	})
	side := margin + cell*len(c.Hosts)
	return tag(`<h2>Pairs of hosts: %s</h2>
<svg class="pairs" role="img" aria-label="A heat map of the pairs" viewBox="-%d -%[2]d %d %[3]d" style="max-width:%[3]dpx">%s%s</svg>
<p class="setting">A row calls a column. Deeper blue is more bandwidth, ! is slow, and × has failed. Point at a square for its figures.</p>
`, n.Name, margin, side, labels, cells)
}
