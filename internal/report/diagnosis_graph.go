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

// This file draws who waits for whom, as an SVG image in the HTML of a diagnosis.

const (
	boxWidth, boxHeight = 190.0, 62.0 // in pixels
	maxBoxLetters       = 25
	maxBoxes            = 10
	maxCycleBoxes       = 6
)

// A box stands for some ranks of one group.
type box struct {
	group           int
	ranks, waitsFor idset.Set
	x, y            float64 // its centre
}

// boxesOf gives each rank of a short cycle a box of its own, and then the rest of each group one.
func boxesOf(d *diagnose.Diagnosis) (boxes []box) {
	var inCycle idset.Set
	if len(d.Cycle) <= maxCycleBoxes {
		inCycle = idset.Of(d.Cycle...)
		for i, n := range d.Cycle {
			group := slices.IndexFunc(d.Groups, func(g diagnose.Group) bool { return g.Ranks.Has(n) })
			next := d.Cycle[(i+1)%len(d.Cycle)]
			boxes = append(boxes, box{group: group, ranks: idset.Of(n), waitsFor: idset.Of(next)})
		}
	}
	for i, g := range firstWorld(d) {
		if rest := g.Ranks.Without(inCycle); rest != nil && len(boxes) < maxBoxes {
			boxes = append(boxes, box{group: i, ranks: rest, waitsFor: g.WaitsFor})
		}
	}
	return boxes
}

// arrangeOnEllipse spreads the boxes around the origin, so that no arrow passes behind one. It returns the radii.
func arrangeOnEllipse(boxes []box) (radiusX, radiusY float64) {
	count := float64(len(boxes))
	radiusYByCount := [maxBoxes + 1]float64{0, 0, 0, 80, 100, 125, 150, 185, 210, 250, 280}
	radiusX = min(340, 70*count+20)
	radiusY = radiusYByCount[len(boxes)]
	spread := min(1, count-1) // a single box stays in the centre
	for i := range boxes {
		angle := 2 * math.Pi * float64(i) / count
		boxes[i].x = -radiusX * math.Cos(angle) * spread
		boxes[i].y = -radiusY * math.Sin(angle)
	}
	return radiusX, radiusY
}

func waitGraph(d *diagnose.Diagnosis) markup {
	const arrowHead = `<marker id="head" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="7" markerHeight="7" ` +
		`orient="auto"><path d="M0 0L10 5L0 10z"/></marker>` + "\n"
	boxes := boxesOf(d)
	if len(boxes) == 0 {
		return ""
	}
	radiusX, radiusY := arrangeOnEllipse(boxes)
	width, height := 2*radiusX+boxWidth+20, 2*radiusY+boxHeight+50
	viewBox := htmlf("%.0f %.0f %.0f %.0f", -width/2, -height/2-15, width, height)
	content := arrowHead + arrows(boxes) + each(boxes, func(_ int, b box) markup { return b.render(d) })
	return htmlf(`<h2>Who waits for whom</h2>
<svg id="waits" role="img" aria-label="The wait graph" viewBox="%s" style="max-width:%.0fpx">
%s</svg>
<p class="setting">An arrow leads to ranks that are known to be waited for. At most %d boxes are drawn.</p>
`, viewBox, width, content, maxBoxes)
}

func (b box) render(d *diagnose.Diagnosis) markup {
	g := d.Groups[b.group]
	who := groupLabel(b.group) + ": " + words.Ranks(b.ranks)
	where := ""
	if g.Line > 0 {
		where = fmt.Sprintf("%s:%d", path.Base(g.File), g.Line)
	}
	content := htmlf("<title>%s</title>", groupHeading(g, d)) +
		htmlf(`<rect x="%v" y="%v" width="%v" height="%v" rx="6"/>`, -boxWidth/2, -boxHeight/2, boxWidth, boxHeight) +
		htmlf(`<text class="who" y="-13">%s</text>`, clip(who, maxBoxLetters)) +
		htmlf(`<text y="5">%s</text>`, clip(g.Doing, maxBoxLetters)) +
		htmlf(`<text y="22">%s</text>`, clip(where, maxBoxLetters))
	return htmlf(`<a href="#group-%d"><g class="box %s" transform="translate(%.0f %.0f)">%s</g></a>`,
		b.group, g.Role, b.x, b.y, content)
}

func arrows(boxes []box) (all markup) {
	for i, from := range boxes {
		for j, to := range boxes {
			if from.waitsFor.Intersect(to.ranks) == nil {
				continue
			}
			shape := from.loop()
			if i != j {
				shape = from.lineTo(to)
			}
			all += htmlf(`<path class="wait" d="%s" marker-end="url(#head)"><title>%s waits for %s</title></path>`,
				shape, words.Ranks(from.ranks), words.Ranks(to.ranks))
		}
	}
	return all
}

// loop returns the SVG path of a curve from the top of the box back to it.
func (b box) loop() string {
	return fmt.Sprintf("M%.0f %.0fc-10 -40 60 -40 50 -2", b.x-25, b.y-boxHeight/2)
}

// lineTo returns the SVG path of a line between the borders of two boxes. It keeps a little to one side, so that the
// boxes can point at each other.
func (b box) lineTo(to box) string {
	const gap, sideways = 4, 7
	dx, dy := to.x-b.x, to.y-b.y
	length := math.Hypot(dx, dy)
	inside := min((boxWidth/2+gap)/math.Abs(dx), (boxHeight/2+gap)/math.Abs(dy)) // the share of the line in each box
	shiftX, shiftY := sideways*dy/length, -sideways*dx/length
	return fmt.Sprintf("M%.0f %.0fL%.0f %.0f",
		b.x+inside*dx+shiftX, b.y+inside*dy+shiftY, to.x-inside*dx+shiftX, to.y-inside*dy+shiftY)
}
