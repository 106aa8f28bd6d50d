package diagnose

import (
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file puts a rank's last MPI calls in words.

// History returns a phrase for each call, or for each run of calls that repeat. size is that of the world. A peer is
// named by its rank in the world if its communicator is among comms.
func History(calls []evidence.Call, size int, comms []evidence.Comm) []string {
	w := verdict.NewWorld(&evidence.Snapshot{Size: size, Hosts: []evidence.Host{{Comms: comms}}})
	return callPhrases(w, calls)
}

// recentCalls returns the History of rank n. The evidence holds only the calls of each group's first rank, so peers
// and sizes are left out where another rank's may differ.
func recentCalls(w *verdict.World, n int) []string {
	rank := w.Ranks[n]
	if len(rank.Recent) == 0 || rank.Exact || n == rank.Ranks[0].Lo {
		return callPhrases(w, rank.Recent)
	}
	calls := slices.Clone(rank.Recent)
	for i := range calls {
		if !calls[i].Kind.IsCollective() {
			calls[i].Peer = evidence.Nobody
			calls[i].Bytes = -1
		}
	}
	return callPhrases(w, calls)
}

func callPhrases(w *verdict.World, calls []evidence.Call) (phrases []string) {
	for len(calls) > 0 {
		n := 1
		for n < len(calls) && isRepeat(calls[0], calls[n]) {
			n++
		}
		phrases = append(phrases, repeatPhrase(w, calls[:n]))
		calls = calls[n:]
	}
	return phrases
}

// isRepeat reports whether two calls differ in nothing but their numbers and their locations.
func isRepeat(a, b evidence.Call) bool {
	a.Number, a.Location = b.Number, b.Location
	return a == b
}

// repeatPhrase returns one phrase for a call and its repeats.
func repeatPhrase(w *verdict.World, calls []evidence.Call) string {
	first, last := calls[0], calls[len(calls)-1]
	name := first.Call
	switch {
	case first.Number > 0 && len(calls) > 1:
		name += fmt.Sprintf(" #%d-%d", first.Number, last.Number)
	case first.Number > 0:
		name += fmt.Sprintf(" #%d", first.Number)
	case len(calls) > 1:
		name += fmt.Sprintf(" %d times", len(calls))
	}
	c := w.Comms[first.Comm]
	parts := arguments(c, first.Op, int32(first.Peer))
	if c != nil && c.MadeBy != evidence.World {
		parts = append(parts, "on "+briefCommName(c))
	}
	return withArguments(name, parts)
}
