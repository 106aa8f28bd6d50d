package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file draws flame graphs in SVG, with the callers at the top.

// A flame is a function, as it is reached by one path of callers.
type flame struct {
	seconds float64
	callees map[string]*flame
}

// flameSection shows the ranks that are waited for apart from the others, since the difference is what matters.
func flameSection(p *profile.Profile) markup {
	const heading = "<h2>Flame graph</h2>\n"
	if len(p.Stacks) == 0 {
		return heading + `<p class="setting">This profile has no stacks. rankrun profile takes them from a running ` +
			"job, and --profile-file for a whole run.</p>\n"
	}
	var slow idset.Set
	for _, b := range p.WaitedFor {
		if !b.Moves {
			slow = slow.Union(b.Ranks)
		}
	}
	content := markup(heading + `<p class="setting">Each function stands below its caller, and is as wide as ` +
		"its share of the time. MPI calls are blue. Point at a box for its whole name.</p>\n")
	if slow == nil {
		return content + flameGraph(p, "all ranks", func(int) bool { return true })
	}
	return content + flameGraph(p, words.Ranks(slow)+", which the others wait for", slow.Has) +
		flameGraph(p, "the other ranks", func(rank int) bool { return !slow.Has(rank) })
}

const flameHeight = 20.0

func flameGraph(p *profile.Profile, name string, isShown func(rank int) bool) markup {
	root := &flame{}
	for _, s := range p.Stacks {
		if isShown(s.Rank) {
			root.add(p, s)
		}
	}
	if root.seconds == 0 {
		return ""
	}
	d := flameDrawing{whole: root.seconds}
	d.draw(name, root, 0, 0)
	return htmlf(`<svg class="flames" viewBox="0 0 %g %g">%s</svg>`+"\n", chartWidth, float64(d.depth+2)*flameHeight,
		markup(d.boxes.String()))
}

func (f *flame) add(p *profile.Profile, s profile.Stack) {
	f.seconds += s.Seconds
	for _, frame := range s.Frames {
		name := sampledName(p.Frames[frame])
		if f.callees == nil {
			f.callees = map[string]*flame{}
		}
		if f.callees[name] == nil {
			f.callees[name] = &flame{}
		}
		f = f.callees[name]
		f.seconds += s.Seconds
	}
}

type flameDrawing struct {
	whole float64 // seconds
	depth int
	boxes strings.Builder // holds only markup
}

func (d *flameDrawing) draw(name string, f *flame, x float64, depth int) {
	const minWidth, letterWidth, minLetters = 1.0, 7.4, 3
	width, y := chartWidth*f.seconds/d.whole, float64(depth)*flameHeight
	if width < minWidth {
		return
	}
	class, label := "own", ""
	switch {
	case depth == 0:
		class = "root"
	case strings.HasPrefix(name, "MPI_"):
		class = "mpi"
	}
	if letters := int((width - 6) / letterWidth); letters >= minLetters {
		label = clip(name, letters)
	}
	const box = `<g class="%s"><title>%s: %s</title><rect x="%.1f" y="%g" width="%.1f" height="%g"/>` +
		`<text x="%.1f" y="%g">%s</text></g>`
	d.boxes.WriteString(string(htmlf(box, class, name, words.Percent(f.seconds/d.whole), x, y, width, flameHeight,
		x+4, y+14, label)))
	d.depth = max(d.depth, depth)
	for _, callee := range slices.Sorted(maps.Keys(f.callees)) {
		d.draw(callee, f.callees[callee], x, depth+1)
		x += chartWidth * f.callees[callee].seconds / d.whole
	}
}
