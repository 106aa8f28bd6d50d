package report

import (
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file lays out a diagnosis as an HTML document, with a table of its groups and a grid of its ranks.

// DiagnosisHTML returns the report as one document.
func DiagnosisHTML(d *diagnose.Diagnosis) string {
	seenAt := d.Evidence.Time.Format(time.DateTime + " MST")
	var errors []string
	for _, e := range d.Errors {
		errors = append(errors, string(e.Kind)+": "+e.Message)
	}
	content := htmlf("<h1>%s</h1>\n", d.Summary) +
		htmlf("<p>%s</p>\n", timeUseText(d)) +
		htmlf(`<p class="setting">%s Seen at %s.</p>`+"\n", strings.Join(jobLines(d), " "), seenAt) +
		bulletSection("Errors", errors) +
		bulletSection("Why", d.Findings) +
		bulletSection("A check of the hosts found", d.Evidence.Checks) +
		bulletSection("Warning", d.Warnings) +
		bulletSection("What to try", d.Advice) +
		bulletSection("How it ended", d.Ending) +
		"<h2>Stacks</h2>\n" + stackTree(d) +
		"<h2>Where the ranks are</h2>\n" + groupTable(d) + waitGraph(d) +
		"<h2>Ranks by host</h2>\n" + rankGrid(d) +
		bulletSection("Notes", d.Notes)
	return htmlDocument(d.Evidence.Program+": "+string(d.Verdict), content)
}

// groupLabel names a group in the pictures: by a letter, or past Z by a number.
func groupLabel(group int) string {
	if group < 26 {
		return string(rune('A' + group))
	}
	return strconv.Itoa(group + 1)
}

func groupTable(d *diagnose.Diagnosis) markup {
	rows := each(d.Groups, func(i int, g diagnose.Group) markup {
		var calls markup
		if len(g.Recent) > 0 {
			const format = "<details><summary>Last calls of rank %d</summary><ol>%s</ol></details>"
			calls = htmlf(format, g.Ranks[0].Lo, listItems(g.Recent))
		}
		code := each([]string{g.LocationText(), g.SourceText()}, func(_ int, line string) markup {
			return htmlf("<div><code>%s</code></div>", line)
		})
		path := each(g.PathTexts(), func(_ int, line string) markup { return htmlf("<div>%s</div>", line) })
		label := htmlf(`<span class="cell %s">%s</span>`, g.Role, groupLabel(i))
		description := htmlf("<b>%s</b>%s%s<div>%s</div>%s",
			groupHeading(g, d), code, path, groupDetail(g), calls)
		return htmlf(`<tr id="group-%d"><td>%s</td><td>%s</td><td class="role">%s</td></tr>`+"\n",
			i, label, description, roleName(d, g.Role))
	})
	return htmlf(`<table id="groups">%s</table>`+"\n", rows)
}

func roleName(d *diagnose.Diagnosis, role diagnose.Role) string {
	switch role {
	case diagnose.Culprit:
		return strings.ToLower(strings.TrimSuffix(culpritHeading(d.Verdict), ":"))
	case diagnose.Waiting:
		return "waiting"
	}
	return ""
}

// rankGrid has a row for each host, and a cell for each rank. In a large job, neighbouring ranks of one group share a
// cell, and hosts without a culprit may be left out.
func rankGrid(d *diagnose.Diagnosis) markup {
	const maxCells, maxHosts = 4096, 256
	groupOf := make([]int32, d.Evidence.Size)
	for i, g := range firstWorld(d) {
		for n := range g.Ranks.All() {
			groupOf[n] = int32(i)
		}
	}
	rows := each(d.HostsUpTo(maxHosts), func(_ int, h evidence.Host) markup {
		var spans []idset.Span
		for n := range h.Ranks.All() {
			last := len(spans) - 1
			continuesLast := last >= 0 && spans[last].Hi == n-1 && groupOf[n-1] == groupOf[n]
			if continuesLast && d.Evidence.Size > maxCells {
				spans[last].Hi = n
			} else {
				spans = append(spans, idset.Span{Lo: n, Hi: n})
			}
		}
		cells := each(spans, func(_ int, span idset.Span) markup { return gridCell(d, int(groupOf[span.Lo]), span) })
		return htmlf("<tr><th>%s</th><td>%s</td></tr>\n", h.Name, cells)
	})
	if more := len(d.Evidence.Hosts) - maxHosts; more > 0 {
		rows += htmlf("<tr><th></th><td>and %s</td></tr>", words.Count(more, "more host"))
	}
	return htmlf(`<table id="grid">%s</table>`+"\n", rows)
}

func gridCell(d *diagnose.Diagnosis, group int, ranks idset.Span) markup {
	g := d.Groups[group]
	return htmlf(`<a class="cell %s" href="#group-%d" title="%s">%s<small>%s</small></a>`,
		g.Role, group, g.Doing+" "+g.LocationText(), idset.Set{ranks}, groupLabel(group))
}
