package diagnose

import (
	"fmt"
	"path"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds the names of ranks, communicators, tags and calls, which all parts of a diagnosis share.

// ranksAndVerb returns ranks and the form of a verb that goes with them, as in "ranks 0-1 wait".
func ranksAndVerb(ranks idset.Set, singular, plural string) string {
	return words.Ranks(ranks) + " " + words.Plural(ranks.Len(), singular, plural)
}

// ranksWhich returns ranks and the start of a clause about them, as in "rank 2, which has".
func ranksWhich(ranks idset.Set, singular, plural string) string {
	return words.Ranks(ranks) + ", which " + words.Plural(ranks.Len(), singular, plural)
}

func commName(c *verdict.Comm) string {
	switch {
	case c == nil:
		return "a communicator that is not on record"
	case c.MadeBy == evidence.World || c.MadeBy == evidence.Self:
		return c.MadeBy
	case c.Name != "" && c.IsWindow():
		return fmt.Sprintf("the window %q", c.Name)
	case c.Name != "":
		return fmt.Sprintf("the communicator %q", c.Name)
	case c.IsWindow():
		return "a window from " + c.MadeBy + atLine(c.MadeAt)
	case c.IsFile() && c.MadeAt.Line > 0:
		return "the file that was opened" + atLine(c.MadeAt)
	case c.IsFile():
		return "a file"
	}
	return fmt.Sprintf("a communicator of %s from %s%s", words.Count(c.Size, "rank"), c.MadeBy, atLine(c.MadeAt))
}

// briefCommName names a communicator in a list of calls, where the same one comes up again and again.
func briefCommName(c *verdict.Comm) string {
	unlocated := *c
	unlocated.MadeAt = evidence.Frame{}
	return strings.NewReplacer("the communicator ", "", "a communicator of ", "the ", " from MPI_", " of MPI_").
		Replace(commName(&unlocated))
}

// onComm returns " on " and the communicator's name, or nothing if it is the world or is not known.
func onComm(c *verdict.Comm) string {
	if c == nil || c.MadeBy == evidence.World {
		return ""
	}
	return " on " + commName(c)
}

// peerName names a peer by its rank in the world, if that is known.
func peerName(c *verdict.Comm, commRank int32) string {
	switch n := c.WorldRank(commRank); {
	case commRank == evidence.Any:
		return "any rank"
	case n >= 0:
		return fmt.Sprint("rank ", n)
	case c != nil && c.MadeBy == evidence.World:
		return fmt.Sprint("rank ", commRank)
	}
	return fmt.Sprintf("rank %d of its communicator", commRank)
}

func tagName(tag int) string {
	if tag == evidence.Any {
		return "any tag"
	}
	return fmt.Sprint("tag ", tag)
}

// arguments returns what tells a call from others of the same name: its peer or root, its tag and its size.
func arguments(c *verdict.Comm, op evidence.Op, peer int32) (parts []string) {
	switch {
	case peer == evidence.Nobody && op.Kind != "" && !op.Kind.IsCollective():
		parts = []string{tagName(op.Tag)}
	case op.Kind.IsSend():
		parts = []string{"to " + peerName(c, peer), tagName(op.Tag)}
	case op.Kind == evidence.Receive || op.Kind == evidence.Probe:
		parts = []string{"from " + peerName(c, peer), tagName(op.Tag)}
	case peer >= 0:
		parts = []string{"root " + strings.TrimPrefix(peerName(c, peer), "rank ")}
	}
	if op.Bytes >= 0 {
		parts = append(parts, words.Bytes(op.Bytes))
	}
	return parts
}

func withArguments(name string, parts []string) string {
	if len(parts) == 0 {
		return name
	}
	return name + " (" + strings.Join(parts, ", ") + ")"
}

// atLine returns " at " and a frame's file and line, or nothing if it has none.
func atLine(f evidence.Frame) string {
	if f.Line == 0 {
		return ""
	}
	return fmt.Sprintf(" at %s:%d", path.Base(f.File), f.Line)
}

// atPlace is atLine, but falls back on the name of the frame's function.
func atPlace(f evidence.Frame) string {
	if f.Line == 0 && f.Function != "" {
		return " in " + f.Function
	}
	return atLine(f)
}

// mismatchName names the collective at which the members differ, or the range in which it lies.
func mismatchName(m *verdict.CollectiveMismatch) string {
	if m.OffRecord && m.Number > 2 {
		return fmt.Sprintf("one of the collectives #%d to #%d on %s", m.Number/2+1, m.Number, commName(m.Comm))
	}
	return fmt.Sprintf("collective #%d on %s", m.Number, commName(m.Comm))
}
