package report

import (
	"slices"

	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file lays out a profile as an HTML document. profile_charts.go and profile_flames.go draw its pictures.

// ProfileHTML returns the profile as one document.
func ProfileHTML(p *profile.Profile) string {
	const mostPlaces = 12
	groups := groupRows(p.Groups)
	content := htmlf("<h1>%s</h1>\n", p.Summary) +
		each(p.Findings, func(_ int, finding string) markup { return htmlf("<p>%s</p>\n", finding) }) +
		htmlf(`<p class="setting">%s</p>`+"\n", profileSetting(p)) +
		bulletSection("What to try", p.Advice) +
		tableSection("Efficiency, where 1 is best and 0.8 is good", nil, efficiencyRows(p.Efficiency)) +
		tableSection("Ranks", groups[0], groups[1:])
	t := p.Timeline
	hasPeriods := t != nil && len(t.LoadBalance) > 0
	if hasPeriods && slices.Max(t.LoadBalance) >= 0 {
		content += "<h2>Ranks against time</h2>\n" + heatMap(t) + "<h2>Load balance over time</h2>\n" + balanceChart(t)
	}
	content += flameSection(p) +
		tableSection("Outside MPI, as shares of all time", nil, hotRows(p.Hot, mostPlaces)) +
		tableSection("In MPI, as shares of all time", nil, callRows(p.Calls, mostPlaces))
	if hasPeriods {
		content += "<h2>Memory over time</h2>\n" + memoryChart(t, p.Size)
	}
	return htmlDocument(p.Program+": profile", content+bulletSection("Notes", p.Notes))
}

// tableSection returns nothing if there are no rows.
func tableSection(title string, headings []string, rows [][]string) markup {
	if len(rows) == 0 {
		return ""
	}
	row := func(format markup, cells []string) markup {
		return htmlf("<tr>%s</tr>\n", each(cells, func(_ int, cell string) markup { return htmlf(format, cell) }))
	}
	body := each(rows, func(_ int, cells []string) markup { return row("<td>%s</td>", cells) })
	return htmlf("<h2>%s</h2>\n"+`<table class="figures">%s%s</table>`+"\n", title, row("<th>%s</th>", headings), body)
}
