package report

import (
	"cmp"
	_ "embed" // for the style sheet
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

//go:embed page.css
var style string

// markup is HTML that is safe to write as it is. html/template is not used, since every start of rankrun would pay for it.
type markup string

// tag fills in format. Each string among values is escaped.
func tag(format markup, values ...any) markup {
	for i, value := range values {
		if text, ok := value.(string); ok {
			values[i] = html.EscapeString(words.Printable(text))
		}
	}
	return markup(fmt.Sprintf(string(format), values...))
}

func each[T any](items []T, render func(int, T) markup) markup {
	var all strings.Builder
	for i, item := range items {
		all.WriteString(string(render(i, item)))
	}
	return markup(all.String())
}

func bullets(heading string, items []string) markup {
	if len(items) == 0 {
		return ""
	}
	return tag("<h2>%s</h2>\n<ul>%s</ul>\n", heading, each(items, func(_ int, item string) markup { return tag("<li>%s</li>", item) }))
}

// wholePage loads nothing and runs no script.
func wholePage(title string, content markup) string {
	return string(tag(`<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>%s</title>
<style>%s</style>
<main>
%s</main>
</html>
`, title, markup(style), content))
}

// DiagnosisHTML returns the report as one page.
func DiagnosisHTML(d *diagnose.Diagnosis) string {
	return wholePage(d.Evidence.Program+": "+string(d.Verdict), tag(`<h1>%s</h1>
<p class="setting">%s Seen at %s.</p>
%s%s%s%s<h2>Where the ranks are</h2>
%s%s<h2>Ranks by host</h2>
%s<h2>Stacks</h2>
%s%s`, d.Summary, strings.Join(setting(d), " "), d.Evidence.Time.Format(time.DateTime+" MST"),
		bullets("Why", d.Findings), bullets("A check of the hosts found", d.Evidence.Checks), bullets("Warning", d.Warnings), bullets("What to try", d.Advice),
		groupTable(d), waitGraph(d), rankGrid(d), stackTree(d), bullets("Notes", d.Notes)))
}

// letter names a group in the pictures.
func letter(group int) string {
	if group < 26 {
		return string(rune('A' + group))
	}
	return fmt.Sprint(group + 1)
}

func groupTable(d *diagnose.Diagnosis) markup {
	return tag("<table id=\"groups\">%s</table>\n", each(d.Groups, func(i int, g diagnose.Group) markup {
		var calls markup
		if len(g.Recent) > 0 {
			calls = tag("<details><summary>Last calls of rank %d</summary><ol>%s</ol></details>", g.Ranks[0].Lo,
				each(g.Recent, func(_ int, call string) markup { return tag("<li>%s</li>", call) }))
		}
		return tag(`<tr id="group-%d"><td><span class="cell %s">%s</span></td><td><b>%s</b><div><code>%s</code></div><div>%s</div>%s</td><td class="role">%s</td></tr>`+"\n",
			i, string(g.Role), letter(i), groupHeading(g, d), location(g), detail(g), calls, roleName(d, g.Role))
	}))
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

// rankGrid has a cell for each rank. In a large job it has one for each run of ranks that are alike, and leaves out hosts that have no culprit.
func rankGrid(d *diagnose.Diagnosis) markup {
	const mostCells, mostHosts = 4096, 256
	groupOf := make([]int32, d.Evidence.Size)
	for i, g := range d.Groups {
		for n := range g.Ranks.All() {
			groupOf[n] = int32(i)
		}
	}
	rows := each(d.HostsUpTo(mostHosts), func(_ int, h evidence.Host) markup {
		var runs []idset.Span
		for n := range h.Ranks.All() {
			if last := len(runs) - 1; d.Evidence.Size > mostCells && last >= 0 && runs[last].Hi == n-1 && groupOf[n-1] == groupOf[n] {
				runs[last].Hi = n
			} else {
				runs = append(runs, idset.Span{Lo: n, Hi: n})
			}
		}
		return tag("<tr><th>%s</th><td>%s</td></tr>\n", h.Name, each(runs, func(_ int, run idset.Span) markup {
			i := int(groupOf[run.Lo])
			return tag(`<a class="cell %s" href="#group-%d" title="%s">%s<small>%s</small></a>`,
				string(d.Groups[i].Role), i, d.Groups[i].Doing+" "+location(d.Groups[i]), idset.Set{run}.String(), letter(i))
		}))
	})
	if more := len(d.Evidence.Hosts) - mostHosts; more > 0 {
		rows += tag("<tr><th></th><td>and %s</td></tr>", words.Count(more, "more host"))
	}
	return tag("<table id=\"grid\">%s</table>\n", rows)
}

// A branch is a frame of the tree in which all stacks are merged.
type branch struct {
	ranks    idset.Builder
	inner    []evidence.Frame
	children map[evidence.Frame]*branch
}

func stackTree(d *diagnose.Diagnosis) markup {
	root := &branch{}
	for _, h := range d.Evidence.Hosts {
		for _, g := range h.Groups {
			b := root
			for _, frame := range g.Stack {
				if b.children == nil {
					b.children = map[evidence.Frame]*branch{}
				}
				if b.children[frame] == nil {
					b.children[frame] = &branch{}
				}
				b = b.children[frame]
				b.ranks.AddSet(g.Ranks)
			}
			if b.inner == nil {
				b.inner = g.Inner
			}
		}
	}
	if root.children == nil {
		return "<p>No stack was taken.</p>\n"
	}
	return tag("<div id=\"stacks\">%s</div>\n", root.render(d.Culprits))
}

func (b *branch) render(culprits idset.Set) markup {
	frames := slices.SortedFunc(maps.Keys(b.children), func(x, y evidence.Frame) int {
		return cmp.Compare(b.children[x].ranks.Set()[0].Lo, b.children[y].ranks.Set()[0].Lo)
	})
	items := each(frames, func(_ int, f evidence.Frame) markup {
		child, class := b.children[f], ""
		ranks := child.ranks.Set()
		if ranks.Without(culprits) == nil {
			class = "blamed"
		}
		return tag(`<li><code class="%s" title="%s">%s</code> <span class="ranks">%s</span>%s</li>`, class, f.File, frameText(f), words.Ranks(ranks), child.render(culprits))
	})
	if len(b.inner) > 0 {
		items += tag("<li><details><summary>inside the library, on one rank</summary><ol>%s</ol></details></li>",
			each(b.inner, func(_ int, f evidence.Frame) markup { return tag("<li><code>%s</code></li>", frameText(f)) }))
	}
	if items == "" {
		return ""
	}
	return tag("<ul>%s</ul>", items)
}
