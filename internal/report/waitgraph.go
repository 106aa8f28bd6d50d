package report

import (
	"fmt"
	"math"
	"path"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
)

const boxWidth, boxHeight, boxLetters, mostBoxes = 190.0, 62.0, 25, 10

// A box is ranks in the wait graph.
type box struct {
	group           int
	ranks, waitsFor idset.Set
	x, y            float64 // its centre
}

// boxes gives each rank of a short cycle its own, and each other group one.
func boxes(d *diagnose.Diagnosis) (all []box) {
	var cycle idset.Set
	if len(d.Cycle) <= mostBoxes/2+1 {
		cycle = idset.Of(d.Cycle...)
		for i, n := range d.Cycle {
			group := slices.IndexFunc(d.Groups, func(g diagnose.Group) bool { return g.Ranks.Has(n) })
			all = append(all, box{group: group, ranks: idset.Of(n), waitsFor: idset.Of(d.Cycle[(i+1)%len(d.Cycle)])})
		}
	}
	for i, g := range d.Groups {
		if rest := g.Ranks.Without(cycle); rest != nil && len(all) < mostBoxes {
			all = append(all, box{group: i, ranks: rest, waitsFor: g.WaitsFor})
		}
	}
	return all
}

// waitGraph sets the boxes round an ellipse, so that no arrow passes behind one.
func waitGraph(d *diagnose.Diagnosis) markup {
	all := boxes(d)
	if len(all) == 0 {
		return ""
	}
	across, down := min(340, 70*float64(len(all))+20), []float64{0, 0, 0, 80, 100, 125, 150, 185, 210, 250, 280}[len(all)]
	for i := range all {
		angle := 2 * math.Pi * float64(i) / float64(len(all))
		all[i].x, all[i].y = -across*math.Cos(angle)*min(1, float64(len(all)-1)), -down*math.Sin(angle)
	}
	arrows := each(all, func(i int, from box) markup {
		return each(all, func(j int, to box) markup {
			if from.waitsFor.Intersect(to.ranks) == nil {
				return ""
			}
			return tag(`<path class="wait" d="%s" marker-end="url(#head)"><title>%s waits for %s</title></path>`, from.wayTo(to, i == j), words.Ranks(from.ranks), words.Ranks(to.ranks))
		})
	})
	shapes := each(all, func(_ int, b box) markup {
		g, line := d.Groups[b.group], ""
		if g.Line > 0 {
			line = fmt.Sprintf("%s:%d", path.Base(g.File), g.Line)
		}
		return tag(`<a href="#group-%d"><g class="box %s" transform="translate(%.0f %.0f)"><title>%s</title><rect x="%v" y="%v" width="%v" height="%v" rx="6"/>`+
			`<text class="who" y="-13">%s</text><text y="5">%s</text><text y="22">%s</text></g></a>`,
			b.group, string(g.Role), b.x, b.y, groupHeading(g, d), -boxWidth/2, -boxHeight/2, boxWidth, boxHeight, clip(letter(b.group)+": "+words.Ranks(b.ranks), boxLetters), clip(g.Doing, boxLetters), clip(line, boxLetters))
	})
	width, height := 2*across+boxWidth+20, 2*down+boxHeight+50
	return tag(`<h2>Who waits for whom</h2>
<svg id="waits" role="img" aria-label="The wait graph" viewBox="%.0f %.0f %.0f %.0f" style="max-width:%.0fpx">
<marker id="head" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="7" markerHeight="7" orient="auto"><path d="M0 0L10 5L0 10z"/></marker>
%s%s</svg>
<p class="setting">An arrow leads to ranks that are known to be waited for. At most %d boxes are drawn.</p>
`, -width/2, -height/2-15, width, height, width, arrows, shapes, mostBoxes)
}

// wayTo keeps a little to one side, so that two boxes can point at each other.
func (b box) wayTo(to box, itself bool) string {
	if itself {
		return fmt.Sprintf("M%.0f %.0fc-10 -40 60 -40 50 -2", b.x-25, b.y-boxHeight/2)
	}
	dx, dy := to.x-b.x, to.y-b.y
	length := math.Hypot(dx, dy)
	edge := min((boxWidth/2+4)/math.Abs(dx), (boxHeight/2+4)/math.Abs(dy))
	sideX, sideY := 7*dy/length, -7*dx/length
	return fmt.Sprintf("M%.0f %.0fL%.0f %.0f", b.x+edge*dx+sideX, b.y+edge*dy+sideY, to.x-edge*dx+sideX, to.y-edge*dy+sideY)
}

func clip(text string, most int) string {
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most-1]) + "…"
	}
	return text
}
