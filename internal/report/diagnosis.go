package report

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
)

// This file holds the headings and lines that the text and the HTML of a diagnosis share.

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

// groupHeading returns a line such as "ranks 0-7 (8) on n0 and n1: in MPI_Recv".
func groupHeading(g diagnose.Group, d *diagnose.Diagnosis) string {
	const few = 3
	text := words.Ranks(g.Ranks)
	if n := g.Ranks.Len(); n > few {
		text += fmt.Sprintf(" (%d)", n)
	}
	switch {
	case len(d.Evidence.Hosts) <= 1 || len(g.Hosts) == 0:
	case len(g.Hosts) > few:
		text += " on " + words.Count(len(g.Hosts), "host")
	default:
		text += " on " + words.List(g.Hosts)
	}
	return text + ": " + g.Doing
}

// groupLocation is empty if nothing is known of where a group is.
func groupLocation(g diagnose.Group) string {
	var inFunction string
	if g.Function != "" {
		inFunction = ", in " + g.Function
	}
	switch {
	case g.Line > 0:
		return fmt.Sprintf("at %s:%d%s", g.File, g.Line, inFunction)
	case g.Module != "":
		return fmt.Sprintf("at %s+%#x%s", g.Module, g.Offset, inFunction)
	}
	return ""
}

// groupDetail adds to a group's Detail whom it waits for, unless that is only itself or has been said already.
func groupDetail(g diagnose.Group) string {
	awaited := words.Ranks(g.WaitsFor)
	awaitsOthers := g.WaitsFor.Without(g.Ranks) != nil
	isInDetail := g.Ranks.Len() == 1 && strings.Contains(g.Detail, awaited+",")
	switch {
	case !awaitsOthers || isInDetail:
		return g.Detail
	case g.Detail == "":
		return "waiting for " + awaited
	}
	return g.Detail + "; waiting for " + awaited
}

// jobLines returns the lines that name the verdict, the job and its MPI library.
func jobLines(d *diagnose.Diagnosis) []string {
	s := d.Evidence
	verdict := string(d.Verdict)
	if d.Proven {
		verdict += ", proven"
	}
	text := fmt.Sprintf("Verdict: %s. Job %s: %s, %s on %s",
		verdict, s.Job, s.Program, words.Count(s.Size, "rank"), words.Count(len(s.Hosts), "host"))
	if s.Launcher != "" {
		text += ", started by " + s.Launcher
	}
	if d.Library == "" {
		return []string{text + "."}
	}
	return []string{text + ".", "MPI library: " + d.Library + "."}
}
