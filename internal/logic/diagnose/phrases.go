package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// verb returns ranks and the form of a verb that goes with them.
func verb(ranks idset.Set, one, many string) string {
	return words.Ranks(ranks) + " " + words.Plural(ranks.Len(), one, many)
}

func commName(c *comm) string {
	switch {
	case c == nil:
		return "a communicator that is not on record"
	case c.MadeBy == evidence.World || c.MadeBy == evidence.Self:
		return c.MadeBy
	case strings.HasPrefix(c.MadeBy, "MPI_Win_"):
		return "a window from " + c.MadeBy
	case c.MadeBy == "MPI_File_open":
		return "a file"
	}
	return fmt.Sprintf("a communicator of %s from %s", words.Count(c.Size, "rank"), c.MadeBy)
}

// on names a communicator, unless it is the world.
func on(c *comm) string {
	if c == nil || c.MadeBy == evidence.World {
		return ""
	}
	return " on " + commName(c)
}

func isWindow(c *comm) bool { return c != nil && strings.HasPrefix(c.MadeBy, "MPI_Win_") }

// peerName gives a peer's rank in the world.
func peerName(c *comm, place int32) string {
	switch n := c.rankOf(place); {
	case place == evidence.Any:
		return "any rank"
	case n >= 0:
		return fmt.Sprint("rank ", n)
	case c != nil && c.MadeBy == evidence.World:
		return fmt.Sprint("rank ", place)
	}
	return fmt.Sprint("its communicator's rank ", place)
}

func tagName(tag int) string {
	if tag == evidence.Any {
		return "any tag"
	}
	return fmt.Sprint("tag ", tag)
}

// arguments returns what tells one call from another of its name.
func arguments(c *comm, op evidence.Op, peer int32) (parts []string) {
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

func at(f evidence.Frame) string {
	if f.Line == 0 {
		return ""
	}
	return fmt.Sprintf(" at %s:%d", path.Base(f.File), f.Line)
}

// History returns calls in words, with those that repeat folded. Peers are ranks of the world if their communicator is among comms.
func History(calls []evidence.Call, size int, comms []evidence.Comm) []string {
	w := newWorld(&evidence.Snapshot{Size: size, Hosts: []evidence.Host{{Comms: comms}}})
	return w.phrase(calls)
}

// history leaves out what is known only of another rank.
func (s *study) history(n int32) []string {
	r := s.ranks[n]
	calls := slices.Clone(r.Recent)
	for i := 0; i < len(calls) && !r.Exact && int(n) != r.Ranks[0].Lo; i++ {
		if !calls[i].Kind.IsCollective() {
			calls[i].Peer, calls[i].Bytes = evidence.Nobody, -1
		}
	}
	return s.phrase(calls)
}

func (w *world) phrase(calls []evidence.Call) (phrases []string) {
	for len(calls) > 0 {
		first, n := calls[0], 1
		for next := first; n < len(calls); n++ {
			if next.Number = calls[n].Number; calls[n] != next {
				break
			}
		}
		c, name := w.comms[first.Comm], first.Call
		switch {
		case first.Number > 0 && n > 1:
			name += fmt.Sprintf(" #%d-%d", first.Number, calls[n-1].Number)
		case first.Number > 0:
			name += fmt.Sprintf(" #%d", first.Number)
		case n > 1:
			name += fmt.Sprintf(" %d times", n)
		}
		parts := arguments(c, first.Op, int32(first.Peer))
		if c != nil && c.MadeBy != evidence.World {
			parts = append(parts, "on "+strings.TrimPrefix(commName(c), "a communicator of "))
		}
		phrases, calls = append(phrases, withArguments(name, parts)), calls[n:]
	}
	return phrases
}

// detail says what a group's call is about, by its first rank.
func (s *study) detail(g *Group, n int32) string {
	r := s.ranks[n]
	if len(r.Waits) == 0 || len(r.Waits[0].Ops) == 0 {
		return ""
	}
	i := int(s.unmatched[n])
	if i < 0 {
		i = r.Waits[0].Ops[0]
	}
	op, c := r.Posted[i], s.comms[r.Posted[i].Comm]
	var text string
	switch peer := peerName(c, r.peer(i)); {
	case op.Kind.IsCollective():
		return s.collectiveDetail(g, op, r.peer(i))
	case isWindow(c) && op.Tag == 0:
		text = "waits for MPI_Win_post on " + peer
	case isWindow(c):
		text = "waits for MPI_Win_complete on " + peer
	case op.Kind.IsSend():
		text = fmt.Sprintf("sends %s to %s, with %s%s", words.Bytes(max(0, op.Bytes)), peer, tagName(op.Tag), on(c))
	default:
		text = fmt.Sprintf("waits for a message from %s, with %s%s", peer, tagName(op.Tag), on(c))
	}
	if op.Call != g.Call && !isWindow(c) {
		text += ", since its " + op.Call
	}
	if g.Ranks.Len() > 1 {
		return fmt.Sprintf("rank %d, for one, %s", n, text)
	}
	return text
}

func (s *study) collectiveDetail(g *Group, op evidence.Op, root int32) string {
	low, high := op.Number, op.Number
	for n := range g.Ranks.All() {
		for _, other := range s.ranks[n].Posted {
			if other.Comm == op.Comm && other.Call == op.Call {
				low, high = min(low, other.Number), max(high, other.Number)
			}
		}
	}
	text := fmt.Sprint("collective #", low)
	if high > low {
		text = fmt.Sprintf("collectives #%d to #%d", low, high)
	}
	if op.Call != g.Call {
		text = op.Call + ", " + text
	}
	c := s.comms[op.Comm]
	return withArguments(text+cmp.Or(on(c), " on "+evidence.World), arguments(c, op, root))
}
