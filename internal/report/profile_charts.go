package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file draws a profile's timeline in SVG: the heat map, and the charts below it, which share its axis of time.

const chartWidth, plotLeft, plotWidth, axisHeight = 920.0, 90.0, 800.0, 26.0

func chart(id string, height float64, content markup) markup {
	return htmlf(`<svg id="%s" class="chart" viewBox="0 -8 %g %g">%s</svg>`+"\n", id, chartWidth, height+8, content)
}

func timeText(t *profile.Timeline, periods float64) string {
	d := time.Duration(periods * t.PeriodSeconds * float64(time.Second))
	if d < 10*time.Minute {
		return fmt.Sprintf("%.3g s", d.Seconds())
	}
	return fmt.Sprintf("%.3g h", d.Hours())
}

func timeAxis(t *profile.Timeline, y float64) markup {
	return each([]float64{0, 0.25, 0.5, 0.75, 1}, func(_ int, part float64) markup {
		return htmlf(`<text x="%g" y="%g">%s</text>`, plotLeft+part*plotWidth, y+18,
			timeText(t, part*float64(len(t.LoadBalance))))
	})
}

func sideLabel(y float64, text string) markup {
	return htmlf(`<text class="side" x="%g" y="%.1f">%s</text>`, plotLeft-8, y+4, text)
}

// heatMap has a row for each rank, or in a large job for several. The darker a cell, the less the rank was in MPI.
func heatMap(t *profile.Timeline) markup {
	const maxHeight, maxRowHeight, labelHeight = 384.0, 26.0, 16.0
	rowHeight := min(maxRowHeight, maxHeight/float64(max(1, len(t.Rows))))
	cellWidth, labelEvery := plotWidth/float64(len(t.LoadBalance)), int(labelHeight/rowHeight)+1
	rows := each(t.Rows, func(i int, row profile.Row) (drawn markup) {
		y, name := float64(i)*rowHeight, words.Ranks(row.Ranks)
		if i%labelEvery == 0 && row.Ranks != nil {
			drawn = sideLabel(y+rowHeight/2, fmt.Sprint("rank ", row.Ranks[0].Lo))
		}
		return drawn + each(row.Outside, func(period, percent int) markup {
			if percent < 0 {
				return ""
			}
			const cell = `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" opacity="%.2f">` +
				`<title>%s at %s: %d%% outside MPI</title></rect>`
			return htmlf(cell, plotLeft+float64(period)*cellWidth, y, cellWidth, rowHeight, shadeOf(percent),
				name, timeText(t, float64(period)), percent)
		})
	})
	scale := each([]int{0, 25, 50, 75, 100}, func(_, percent int) markup {
		return htmlf(` <span class="shade" style="opacity: %.2f"></span> %d%%`, shadeOf(percent), percent)
	})
	height := rowHeight * float64(len(t.Rows))
	return htmlf(`<p class="setting">A dark row among pale ones is a rank that the others wait for. `+
		"Time outside MPI:%s</p>\n", scale) + chart("heat", height+axisHeight, rows+timeAxis(t, height))
}

func shadeOf(percent int) float64 { return 0.06 + 0.94*float64(percent)/100 }

// A curve has one value for each period. A negative value is not known.
type curve struct {
	class, name string
	values      []float64
}

// lineChart draws curves between 0 and top.
func lineChart(id string, t *profile.Timeline, top float64, format func(float64) string, curves ...curve) markup {
	const height = 120.0
	grid := each([]float64{0, 0.5, 1}, func(_ int, part float64) markup {
		y := height * (1 - part)
		return htmlf(`<path class="grid" d="M%g %gh%g"/>`, plotLeft, y, plotWidth) + sideLabel(y, format(part*top))
	})
	lines := each(curves, func(_ int, c curve) markup {
		var points strings.Builder
		width := plotWidth / float64(len(c.values))
		for period, value := range c.values {
			if x, y := plotLeft+float64(period)*width, height*(1-value/top); value >= 0 {
				fmt.Fprintf(&points, "%.1f,%.1f %.1f,%.1f ", x, y, x+width, y)
			}
		}
		return htmlf(`<polyline class="%s" points="%s"><title>%s</title></polyline>`, c.class, points.String(), c.name)
	})
	return chart(id, height+axisHeight, grid+lines+timeAxis(t, height))
}

func balanceChart(t *profile.Timeline) markup {
	format := func(value float64) string { return fmt.Sprintf("%.1f", value) }
	return lineChart("balance", t, 1, format, curve{"first", "load balance", t.LoadBalance})
}

func memoryChart(t *profile.Timeline, ranks int) markup {
	const headroom = 1.1
	largest, average := curve{class: "first", name: "the largest rank"}, curve{class: "second",
		name: "the average rank"}
	for period, bytes := range t.LargestBytes {
		most, mean := float64(bytes), float64(t.TotalBytes[period])/float64(max(1, ranks))
		if bytes == 0 {
			most, mean = -1, -1
		}
		largest.values, average.values = append(largest.values, most), append(average.values, mean)
	}
	format := func(bytes float64) string { return memoryText(int64(bytes)) }
	return htmlf(`<p class="setting">The solid line is the largest rank, and the dashed one the average. `+
		"All ranks together held up to %s.</p>\n", memoryText(slices.Max(t.TotalBytes))) +
		lineChart("memory", t, headroom*max(1, slices.Max(largest.values)), format, largest, average)
}
