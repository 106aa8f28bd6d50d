package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/timeuse"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file lays out a profile as one screen of text, and holds the phrases that its page shares.

// ProfileText returns the profile for a terminal.
func ProfileText(p *profile.Profile) string { return ProfileScreen(p, textWidth, 0) }

// ProfileScreen returns the profile in lines of at most width letters. Unless height is 0, it leaves out what matters
// least until no more than that many lines are left.
func ProfileScreen(p *profile.Profile, width, height int) string {
	const mostPlaces = 3
	var lines []string
	for _, shown := range []profileParts{
		{places: mostPlaces, advice: true, notes: true}, {places: mostPlaces, advice: true}, {places: 2, advice: true},
		{places: 1, advice: true}, {places: 1}, {},
	} {
		lines = strings.Split(strings.TrimSuffix(shown.text(p, width), "\n"), "\n")
		if height == 0 {
			return strings.Join(lines, "\n") + "\n"
		} else if len(lines) <= height {
			break
		}
	}
	var screen strings.Builder
	for _, line := range lines[:min(len(lines), height)] {
		screen.WriteString(clip(line, width) + "\n")
	}
	return screen.String()
}

// profileParts says how much of a profile is shown.
type profileParts struct {
	places        int // of each kind
	advice, notes bool
}

func (shown profileParts) text(p *profile.Profile, width int) string {
	w := textWriter{width: width}
	for _, sentence := range append([]string{p.Summary}, p.Findings...) {
		w.paragraph("", sentence)
	}
	w.table("Efficiency, where 1 is best and 0.8 is good:", efficiencyRows(p.Efficiency))
	if len(p.Groups) > 0 {
		w.table("", groupRows(p.Groups))
	}
	w.table("Outside MPI, as shares of all time:", hotRows(p.Hot, shown.places))
	w.table("In MPI, as shares of all time:", callRows(p.Calls, shown.places))
	if shown.advice {
		w.bullets("What to try:", p.Advice)
	}
	w.WriteString("\n")
	w.paragraph("", profileSetting(p))
	for _, note := range p.Notes {
		if shown.notes {
			w.paragraph("", note)
		}
	}
	return w.String()
}

// table writes an empty line, any heading, and rows in columns. It writes nothing if there are no rows.
func (w *textWriter) table(heading string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 3, ' ', 0)
	oneLine := strings.NewReplacer("\n", " ", "\t", " ")
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = words.Printable(oneLine.Replace(cell))
		}
		_, _ = fmt.Fprintln(columns, "  "+strings.Join(cells, "\t")) // A strings.Builder takes all that it is given.
	}
	_ = columns.Flush()
	w.WriteString("\n")
	w.paragraph("", heading)
	for line := range strings.Lines(table.String()) {
		w.WriteString(clip(strings.TrimRight(line, " \n"), w.lineWidth()) + "\n")
	}
}

func efficiencyRows(e *profile.Efficiency) [][]string {
	if e == nil {
		return nil
	}
	row := func(name string, value float64, meaning string) []string {
		return []string{name, fmt.Sprintf("%.2f", value), meaning}
	}
	return [][]string{
		row("parallel", e.Parallel, "the share of all time that is outside MPI"),
		row("load balance", e.LoadBalance, "the average rank's work, against the busiest's"),
		row("communication", e.Communication, "the busiest rank's share outside MPI"),
	}
}

// groupRows begins with a row of headings. It has a column for a kind of loss only if some group has a notable one.
func groupRows(groups []profile.Group) [][]string {
	const notable, maxLetters = 0.05, 36
	rows := [][]string{{"", "in MPI", "CPU"}}
	for _, g := range groups {
		inMPI := "?"
		if g.MPI != nil {
			inMPI = words.Percent(*g.MPI)
		}
		name := words.Ranks(g.Ranks)
		if len(name) > maxLetters {
			name = fmt.Sprintf("%d ranks: %s", g.Ranks.Len(), clip(g.Ranks.String(), maxLetters/2))
		}
		rows = append(rows, []string{name, inMPI, words.Percent(g.CPU)})
	}
	addColumn := func(heading string, cell func(profile.Group) string) {
		rows[0] = append(rows[0], heading)
		for i, g := range groups {
			rows[i+1] = append(rows[i+1], cell(g))
		}
	}
	addLoss := func(heading string, share func(profile.Group) float64) {
		if slices.ContainsFunc(groups, func(g profile.Group) bool { return share(g) >= notable }) {
			addColumn(heading, func(g profile.Group) string { return words.Percent(share(g)) })
		}
	}
	addLoss("denied CPU", func(g profile.Group) float64 { return g.Denied })
	addLoss("I/O", func(g profile.Group) float64 { return g.IO })
	addLoss("paging", func(g profile.Group) float64 { return g.Paging })
	addColumn("peak memory", func(g profile.Group) string { return memoryText(g.PeakBytes) })
	addColumn("", func(g profile.Group) string {
		if g.IsWaitedFor {
			return "waited for"
		}
		return ""
	})
	return rows
}

func memoryText(bytes int64) string {
	const mebibyte, gibibyte = 1 << 20, 1 << 30
	if bytes >= 10*gibibyte {
		return fmt.Sprintf("%.1f GiB", float64(bytes)/gibibyte)
	}
	return fmt.Sprintf("%.0f MiB", float64(bytes)/mebibyte)
}

const leastShareShown = 0.005

func hotRows(spots []profile.HotSpot, limit int) (rows [][]string) {
	for _, s := range spots[:min(len(spots), limit)] {
		if s.Share >= leastShareShown {
			rows = append(rows, []string{words.Percent(s.Share), placeText(s.Frame)})
		}
	}
	return rows
}

func callRows(calls []profile.Call, limit int) (rows [][]string) {
	for _, c := range calls[:min(len(calls), limit)] {
		text := c.Call
		if place := placeText(c.Frame); place != "" {
			text += " from " + place
		}
		if c.Share >= leastShareShown {
			rows = append(rows, []string{words.Percent(c.Share), text})
		}
	}
	return rows
}

// placeText returns "solve (cg.c:12)", or as much of that as is known.
func placeText(f evidence.Frame) string {
	switch {
	case f.Line > 0:
		return fmt.Sprintf("%s (%s:%d)", cmp.Or(f.Function, "?"), path.Base(f.File), f.Line)
	case f.Function != "" && f.Module != "":
		return fmt.Sprintf("%s (%s)", f.Function, f.Module)
	}
	return timeuse.FunctionOf(f)
}

// profileSetting names the job, and the time that the profile is of.
func profileSetting(p *profile.Profile) string {
	text := fmt.Sprintf("Job %s: %s, %s on %s", p.Job, p.Program, words.Count(p.Size, "rank"),
		words.Count(p.Hosts, "host"))
	if p.Launcher != "" {
		text += ", started by " + p.Launcher
	}
	span := words.About(time.Duration(p.Seconds*float64(time.Second)) + 50*time.Millisecond)
	if p.IsWholeRun {
		return fmt.Sprintf("%s. The figures are for its whole run, of %s.", text, span)
	}
	return fmt.Sprintf("%s. It was watched for %s, until %s.", text, span, p.Time.Format(time.TimeOnly))
}
