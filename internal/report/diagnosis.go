package report

import (
	"fmt"
	"iter"
	"strings"
	"time"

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
	case diagnose.Failed:
		return "Failed:"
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
	case len(d.Evidence.Hosts) <= 1 && d.Evidence.Spawned == nil && d.Verdict != diagnose.Failed || len(g.Hosts) == 0:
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

func timeUseText(d *diagnose.Diagnosis) string {
	if d.TimeUse == "" {
		return ""
	}
	return fmt.Sprintf("%s rankrun profile %s shows more.", d.TimeUse, d.Evidence.Job)
}

// jobLines returns the lines that name the job and its MPI library.
func jobLines(d *diagnose.Diagnosis) []string {
	s := d.Evidence
	ranks, hosts := s.Size, len(s.Hosts)
	if s.End != nil {
		ranks, hosts = s.End.Ranks, s.End.Hosts
	}
	text := fmt.Sprintf("Job %s: %s", s.Job, s.Program)
	if ranks > 0 || s.End == nil {
		text += fmt.Sprintf(", %s on %s", words.Count(ranks, "rank"), words.Count(hosts, "host"))
	}
	if end := s.End; end != nil && !end.Time.IsZero() {
		text += fmt.Sprintf(". It ended at %s, after %s, with status %d",
			end.Time.Format(time.DateTime+" MST"), words.About(max(end.Time.Sub(end.Began), time.Second/10)),
			end.Status)
	}
	if s.Launcher != "" {
		text += ", started by " + s.Launcher
	}
	if d.Library == "" {
		return []string{text + "."}
	}
	return []string{text + ".", "MPI library: " + d.Library + "."}
}
