package report

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// PlanSVG draws what PlanText does, as an image.
func PlanSVG(plan *place.Plan, hosts []place.Host) string { return planPicture(plan, hosts).svg() }

// MachineSVG draws what MachineText does, as an image.
func MachineSVG(m *topo.Machine) string { return machinePicture(m).svg() }

// The measures of an image, in pixels.
const (
	margin     = 12
	lineHeight = 18
	charWidth  = 8
	rowWidth   = 1000
)

// A canvas is an image that grows downward.
type canvas struct {
	strings.Builder
	width, y int
}

func (c *canvas) text(x, y int, style, text string) {
	fmt.Fprintf(&c.Builder, `<text x="%d" y="%d"%s>`, x, y, style)
	_ = xml.EscapeText(c, []byte(text)) // a Builder takes all
	c.WriteString("</text>\n")
	c.width = max(c.width, x+charWidth*len(text))
}

func (c *canvas) line(style, text string) {
	c.y += lineHeight
	c.text(margin, c.y, style, text)
}

func (c *canvas) box(x, y, width, height int, fill string) {
	fmt.Fprintf(&c.Builder, `<rect x="%d" y="%d" width="%d" height="%d" rx="3" fill="%s" stroke="#888"/>`+"\n", x, y, width-2, height, fill)
	c.width = max(c.width, x+width)
}

func (p picture) svg() string {
	const bold, grey = ` font-weight="bold"`, ` fill="#555"`
	c := &canvas{}
	c.line(bold, p.title)
	for _, panel := range p.panels {
		c.y += lineHeight / 2
		for i, text := range panel.heading {
			c.line([]string{bold, grey}[min(i, 1)], text)
		}
		width := charWidth * (panel.cellWidth() + len("core"))
		for _, b := range panel.bands {
			if b.label != "" {
				c.line("", b.label)
			}
			for cells := range slices.Chunk(b.cells, perRow(len(b.cells), rowWidth/width)) {
				c.row(cells, width, p.hasRanks)
			}
		}
	}
	for _, text := range p.footer {
		c.line(grey, text)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="monospace" font-size="13">`+"\n"+
		`<rect width="100%%" height="100%%" fill="white"/>`+"\n%s</svg>\n", c.width+margin, c.y+margin, c.String())
}

func (c *canvas) row(cells []cell, width int, hasRanks bool) {
	const inset = 4
	c.y += 2 * inset
	for i, cell := range cells {
		fill := "#f4f4f4"
		if !cell.granted {
			fill = "#b0b0b0"
		}
		c.box(margin+i*width, c.y, width, 2*lineHeight+inset, fill)
		c.text(margin+i*width+inset, c.y+lineHeight-inset/2, "", "core "+strconv.Itoa(cell.number))
		c.text(margin+i*width+inset, c.y+2*lineHeight-inset/2, "", "CPU "+cell.cpus.String())
	}
	if c.y += 2*lineHeight + inset; !hasRanks {
		return
	}
	x := margin
	for _, run := range runs(cells) {
		if ranks := run[0].ranks; ranks != nil {
			fills := []string{"#a6cee3", "#b2df8a", "#fdbf6f", "#cab2d6", "#fb9a99", "#ffff99", "#8dd3c7"}
			c.box(x, c.y+inset/2, width*len(run), lineHeight+inset, fills[ranks[0].Lo%len(fills)])
			c.text(x+inset, c.y+lineHeight, "", "rank "+fit(ranks, width*len(run)/charWidth-len("rank ")-1))
		}
		x += width * len(run)
	}
	c.y += lineHeight + 2*inset
}
