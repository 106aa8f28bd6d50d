package report

import (
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file draws a picture as an SVG image.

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
	inset      = 4
)

// A canvas is an image that grows downward.
type canvas struct {
	strings.Builder
	width int // of the widest thing so far
	y     int // where the last line ends
}

func (c *canvas) text(x, y int, style, text string) {
	fmt.Fprintf(&c.Builder, `<text x="%d" y="%d"%s>`, x, y, style)
	_ = xml.EscapeText(c, []byte(text)) // writing to memory cannot fail
	c.WriteString("</text>\n")
	c.width = max(c.width, x+charWidth*len(text))
}

func (c *canvas) line(style, text string) {
	c.y += lineHeight
	c.text(margin, c.y, style, text)
}

func (c *canvas) box(x, y, width, height int, fill string) {
	fmt.Fprintf(&c.Builder, `<rect x="%d" y="%d" width="%d" height="%d" rx="3" fill="%s" stroke="#888"/>`+"\n",
		x, y, width-2, height, fill)
	c.width = max(c.width, x+width)
}

func (p picture) svg() string {
	const bold, grey = ` font-weight="bold"`, ` fill="#555"`
	c := &canvas{}
	c.line(bold, p.title)
	for _, panel := range p.panels {
		c.y += lineHeight / 2
		for i, text := range panel.heading {
			if i == 0 {
				c.line(bold, text)
			} else {
				c.line(grey, text)
			}
		}
		width := charWidth * (panel.cellWidth() + len("core"))
		tagWidth := charWidth*panel.tagWidth() + 3*inset
		for _, b := range panel.allBands() {
			if b.label != "" {
				c.line("", b.label)
			}
			for cells := range b.rows(rowWidth / width) {
				c.coreRow(cells, width)
				if p.hasRanks {
					c.rankRow(cells, width)
				}
			}
			for _, d := range b.devices {
				c.deviceRow(d, tagWidth)
			}
		}
		for _, text := range panel.notes {
			c.line("", text)
		}
	}
	for _, text := range p.footer {
		c.line(grey, text)
	}
	const format = `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" ` +
		`font-family="monospace" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
%s</svg>
`
	return fmt.Sprintf(format, c.width+margin, c.y+margin, c.String())
}

// coreRow draws a box for each core, which is darker if the core is not granted to the job.
func (c *canvas) coreRow(cells []cell, width int) {
	const height = 2*lineHeight + inset
	c.y += 2 * inset
	for i, cell := range cells {
		x := margin + i*width
		c.box(x, c.y, width, height, grantFill(cell.granted))
		c.text(x+inset, c.y+lineHeight-inset/2, "", "core "+strconv.Itoa(cell.number))
		c.text(x+inset, c.y+2*lineHeight-inset/2, "", "CPU "+cell.cpus.String())
	}
	c.y += height
}

// rankRow draws a coloured box under each run of cores that have the same ranks.
func (c *canvas) rankRow(cells []cell, width int) {
	x := margin
	for _, run := range runsOf(cells) {
		runWidth := width * len(run)
		if ranks := run[0].ranks; ranks != nil {
			room := runWidth/charWidth - len("rank ") - 1
			c.box(x, c.y+inset/2, runWidth, lineHeight+inset, rankFill(ranks))
			c.text(x+inset, c.y+lineHeight, "", "rank "+fitRanks(ranks, room))
		}
		x += runWidth
	}
	c.y += lineHeight + 2*inset
}

// deviceRow draws a box for a device. That of a GPU has the colour of its first rank, and red letters if it is distant.
func (c *canvas) deviceRow(d device, width int) {
	fill, style := grantFill(d.isGranted), ""
	switch {
	case d.ranks != nil:
		fill = rankFill(d.ranks)
	case !d.isGPU:
		fill = "white"
	}
	if d.distant != nil {
		style = ` fill="#a00000" font-weight="bold"`
	}
	c.y += inset
	c.box(margin, c.y, width, lineHeight+inset, fill)
	c.text(margin+inset, c.y+lineHeight-inset/2, style, d.tag())
	c.text(margin+width+inset, c.y+lineHeight-inset/2, style, d.detail)
	c.y += lineHeight + inset
}

func grantFill(isGranted bool) string {
	if isGranted {
		return "#f4f4f4"
	}
	return "#b0b0b0"
}

func rankFill(ranks idset.Set) string {
	fills := []string{"#a6cee3", "#b2df8a", "#fdbf6f", "#cab2d6", "#fb9a99", "#ffff99", "#8dd3c7"}
	return fills[ranks[0].Lo%len(fills)]
}
