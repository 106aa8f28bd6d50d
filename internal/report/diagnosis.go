package report

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

const (
	pageWidth = 100
	// groupsShown keeps a report to one screen.
	groupsShown = 4
)

// A page is text that is being written, line by line.
type page struct{ strings.Builder }

// add wraps text. Its first line starts with lead, and further ones with as many spaces.
func (p *page) add(lead, text string) {
	for _, line := range words.Wrap(text, pageWidth-len(lead)) {
		p.WriteString(lead + words.Printable(line) + "\n")
		lead = strings.Repeat(" ", len(lead))
	}
}

func (p *page) list(heading, lead string, items []string) {
	if len(items) > 0 {
		p.WriteString("\n" + heading)
	}
	for _, item := range items {
		p.add(lead, item)
	}
}

// DiagnosisText returns the report for a terminal.
func DiagnosisText(d *diagnose.Diagnosis) string {
	var p page
	p.add("", d.Summary)
	culprits := slices.DeleteFunc(slices.Clone(d.Groups), func(g diagnose.Group) bool { return g.Role != diagnose.Culprit })
	p.groups(culpritHeading(d.Verdict), culprits, d)
	if len(culprits) > 0 {
		p.groups("The other ranks:", d.Groups[len(culprits):], d)
	} else {
		p.groups("The ranks:", d.Groups, d)
	}
	p.list("Why:\n", "  - ", d.Findings)
	p.list("A check of the hosts found:\n", "  - ", d.Evidence.Checks)
	p.list("Warning:\n", "  - ", d.Warnings)
	p.list("What to try:\n", "  - ", d.Advice)
	p.list("", "", append(setting(d), d.Notes...))
	return p.String()
}

func culpritHeading(v diagnose.Verdict) string {
	switch v {
	case diagnose.Transport:
		return "Held up, though their calls match:"
	case diagnose.Straggler, diagnose.Startup:
		return "Waited for:"
	case diagnose.Unknown:
		return "The odd ones out:"
	}
	return "To blame:"
}

func (p *page) groups(heading string, groups []diagnose.Group, d *diagnose.Diagnosis) {
	if len(groups) == 0 {
		return
	}
	p.WriteString("\n" + heading + "\n")
	shown, ranks := len(groups), 0
	if shown > groupsShown+1 {
		shown = groupsShown
	}
	for _, g := range groups[:shown] {
		p.add("  ", groupHeading(g, d))
		p.add("      ", location(g))
		p.add("      ", detail(g))
		p.recent(g)
	}
	for _, g := range groups[shown:] {
		ranks += g.Ranks.Len()
	}
	if ranks > 0 {
		p.add("  ", fmt.Sprintf("and %d more ranks, at %d other places; --json and --report FILE.html list them all", ranks, len(groups)-shown))
	}
}

func groupHeading(g diagnose.Group, d *diagnose.Diagnosis) string {
	text := words.Ranks(g.Ranks)
	if n := g.Ranks.Len(); n > 3 {
		text += fmt.Sprintf(" (%d)", n)
	}
	if len(d.Evidence.Hosts) > 1 && len(g.Hosts) > 3 {
		text += " on " + words.Count(len(g.Hosts), "host")
	} else if len(d.Evidence.Hosts) > 1 && len(g.Hosts) > 0 {
		text += " on " + words.List(g.Hosts)
	}
	return text + ": " + g.Doing
}

func location(g diagnose.Group) string {
	switch in := ", in " + g.Function; {
	case g.Line > 0:
		return fmt.Sprintf("at %s:%d%s", g.File, g.Line, strings.TrimSuffix(in, ", in "))
	case g.Module != "":
		return fmt.Sprintf("at %s+%#x%s", g.Module, g.Offset, strings.TrimSuffix(in, ", in "))
	}
	return ""
}

func detail(g diagnose.Group) string {
	switch awaited := words.Ranks(g.WaitsFor); {
	case g.WaitsFor.Without(g.Ranks) == nil || g.Ranks.Len() == 1 && strings.Contains(g.Detail, awaited+","):
		return g.Detail
	case g.Detail == "":
		return "waiting for " + awaited
	default:
		return g.Detail + "; waiting for " + awaited
	}
}

// recent adds as many of a group's last calls as fit two lines, and breaks none.
func (p *page) recent(g diagnose.Group) {
	lead := "      last calls:"
	if g.Ranks.Len() > 1 {
		lead = fmt.Sprintf("      last calls of rank %d:", g.Ranks[0].Lo)
	}
	for calls := g.Recent; len(calls) > 0; calls = calls[1:] {
		lines := []string{lead}
		for _, call := range calls {
			if last := len(lines) - 1; len(lines[last])+len(call)+2 > pageWidth {
				lines = append(lines, "       ")
			}
			lines[len(lines)-1] += " " + call + ","
		}
		if len(lines) <= 2 || len(calls) == 1 {
			p.WriteString(words.Printable(strings.TrimSuffix(strings.Join(lines, "\n"), ",")) + "\n")
			return
		}
	}
}

// setting returns lines about the job.
func setting(d *diagnose.Diagnosis) []string {
	s := d.Evidence
	verdict := string(d.Verdict)
	if d.Proven {
		verdict += ", proven"
	}
	text := fmt.Sprintf("Verdict: %s. Job %s: %s, %s on %s", verdict, s.Job, s.Program, words.Count(s.Size, "rank"), words.Count(len(s.Hosts), "host"))
	if s.Launcher != "" {
		text += ", started by " + s.Launcher
	}
	if d.Library == "" {
		return []string{text + "."}
	}
	return []string{text + ".", "MPI library: " + d.Library + "."}
}

func frameText(f evidence.Frame) string {
	switch {
	case f.Line > 0:
		return strings.TrimSpace(fmt.Sprintf("%s (%s:%d)", f.Function, path.Base(f.File), f.Line))
	case f.Function != "":
		return f.Function
	case f.Offset != 0:
		return fmt.Sprintf("%s+%#x", f.Module, f.Offset)
	}
	return "in " + f.Module
}
