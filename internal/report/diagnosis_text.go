package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
)

// This file lays out a diagnosis for a terminal.

// maxGroupsShown keeps a report to one screen. It applies to the culprits and to the other ranks separately.
const maxGroupsShown = 4

// DiagnosisText returns the report for a terminal.
func DiagnosisText(d *diagnose.Diagnosis) string {
	var w textWriter
	w.paragraph("", d.Summary)
	w.paragraph("", timeUseText(d))
	isInnocent := func(g diagnose.Group) bool { return g.Role != diagnose.Culprit }
	culprits := slices.DeleteFunc(slices.Clone(d.Groups), isInnocent)
	if len(culprits) > 0 {
		w.groups(culpritHeading(d.Verdict), culprits, d)
		w.groups("The other ranks:", d.Groups[len(culprits):], d)
	} else {
		w.groups("The ranks:", d.Groups, d)
	}
	w.errors(d.Errors)
	w.bullets("Why:", d.Findings)
	w.bullets("A check of the hosts found:", d.Evidence.Checks)
	w.bullets("Warning:", d.Warnings)
	w.bullets("What to try:", d.Advice)
	w.bullets("How it ended:", d.Ending)
	w.WriteString("\n")
	for _, line := range append(jobLines(d), d.Notes...) {
		w.paragraph("", line)
	}
	return w.String()
}

func (w *textWriter) errors(errors []diagnose.Error) {
	for _, e := range errors {
		w.WriteString("\n")
		w.paragraph("", fmt.Sprintf("Error (%s): %s", e.Kind, e.Headline))
		for _, call := range e.Calls {
			w.paragraph("    ", call)
		}
		w.paragraph("  ", e.Fix)
	}
}

func (w *textWriter) groups(heading string, groups []diagnose.Group, d *diagnose.Diagnosis) {
	if len(groups) == 0 {
		return
	}
	w.WriteString("\n" + heading + "\n")
	shown := len(groups)
	if shown > maxGroupsShown+1 { // it is not worth a line to leave out only one
		shown = maxGroupsShown
	}
	for _, g := range groups[:shown] {
		w.paragraph("  ", groupHeading(g, d))
		w.paragraph("      ", g.LocationText())
		if source := g.SourceText(); source != "" {
			w.WriteString("        " + words.Printable(source) + "\n")
		}
		for _, line := range g.PathTexts() {
			w.paragraph("      ", line)
		}
		w.paragraph("      ", groupDetail(g))
		w.recentCalls(g)
	}
	hiddenRanks := 0
	for _, g := range groups[shown:] {
		hiddenRanks += g.Ranks.Len()
	}
	if hiddenRanks > 0 {
		const format = "and %d more ranks, at %d other places; --json and --report FILE.html list them all"
		w.paragraph("  ", fmt.Sprintf(format, hiddenRanks, len(groups)-shown))
	}
}

// recentCalls writes as many of a group's last calls as fit in two lines, and at least the very last.
func (w *textWriter) recentCalls(g diagnose.Group) {
	heading := "      last calls:"
	if g.Ranks.Len() > 1 {
		heading = fmt.Sprintf("      last calls of rank %d:", g.Ranks[0].Lo)
	}
	for calls := g.Recent; len(calls) > 0; calls = calls[1:] {
		if lines := wrapCalls(heading, calls); len(lines) <= 2 || len(calls) == 1 {
			w.WriteString(words.Printable(strings.TrimSuffix(strings.Join(lines, "\n"), ",")) + "\n")
			return
		}
	}
}

// wrapCalls puts a comma after each call, and breaks lines only between calls.
func wrapCalls(heading string, calls []string) []string {
	lines := []string{heading}
	for _, call := range calls {
		item := " " + call + ","
		if len(lines[len(lines)-1])+len(item) > textWidth {
			lines = append(lines, "       ")
		}
		lines[len(lines)-1] += item
	}
	return lines
}
