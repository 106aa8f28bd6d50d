package report

import (
	"fmt"
	"iter"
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
	if g.World != 0 {
		text += fmt.Sprint(" of spawned job ", g.World)
	}
	switch {
	case len(d.Evidence.Hosts) <= 1 && d.Evidence.Spawned == nil || len(g.Hosts) == 0:
	case len(g.Hosts) > few:
		text += " on " + words.Count(len(g.Hosts), "host")
	default:
		text += " on " + words.List(g.Hosts)
	}
	return text + ": " + g.Doing
}

// firstWorld yields the groups of the ranks of the command line, with their indexes.
func firstWorld(d *diagnose.Diagnosis) iter.Seq2[int, diagnose.Group] {
	return func(yield func(int, diagnose.Group) bool) {
		for i, g := range d.Groups {
			if g.World == 0 && !yield(i, g) {
				return
			}
		}
	}
}

// groupLocation is empty if nothing is known of where a group is.
func groupLocation(g diagnose.Group) string {
	switch {
	case g.Line > 0 && g.Function != "":
		return fmt.Sprintf("at %s:%d, in %s", g.File, g.Line, g.Function)
	case g.Line > 0:
		return fmt.Sprintf("at %s:%d", g.File, g.Line)
	case g.Module != "" && g.Function != "":
		return fmt.Sprintf("in %s (%s+%#x)", g.Function, g.Module, g.Offset)
	case g.Module != "":
		return fmt.Sprintf("at %s+%#x", g.Module, g.Offset)
	}
	return ""
}

// groupSource quotes a group's line as a compiler does, after its number.
func groupSource(g diagnose.Group) string {
	if g.Source == "" {
		return ""
	}
	return fmt.Sprintf("%d | %s", g.Line, g.Source)
}

// groupPath returns a line for the library calls inside a group's location, and one for its callers.
func groupPath(g diagnose.Group) (lines []string) {
	if len(g.LibraryCalls) > 0 {
		lines = append(lines, "inside "+strings.Join(g.LibraryCalls, ", which calls "))
	}
	if len(g.Callers) > 0 {
		lines = append(lines, "called from "+strings.Join(g.Callers, ", from "))
	}
	return lines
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

// jobLines returns the lines that name the job and its MPI library.
func jobLines(d *diagnose.Diagnosis) []string {
	s := d.Evidence
	text := fmt.Sprintf("Job %s: %s, %s on %s",
		s.Job, s.Program, words.Count(s.Size, "rank"), words.Count(len(s.Hosts), "host"))
	if s.Launcher != "" {
		text += ", started by " + s.Launcher
	}
	if d.Library == "" {
		return []string{text + "."}
	}
	return []string{text + ".", "MPI library: " + d.Library + "."}
}
