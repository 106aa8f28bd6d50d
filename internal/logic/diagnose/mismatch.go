package diagnose

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A mismatch is the first collective on a communicator at which its members have made different calls.
type mismatch struct {
	comm     *comm
	number   uint64
	camps    []camp // the largest first
	sizeOnly bool   // libraries often let that pass
	past     bool   // the calls are no longer on record: they differ at number or before, in the half of the calls up to it
}

// A camp is the members that have made the same call.
type camp struct {
	evidence.Run
	ranks idset.Set
}

// runAt returns the run of a collective that the members have begun and still have on record.
func runAt(m *evidence.Members, number uint64) (evidence.Run, bool) {
	i, found := slices.BinarySearchFunc(m.Runs, number, func(r evidence.Run, n uint64) int { return cmp.Compare(r.From, n) })
	if !found {
		i--
	}
	if i < 0 || number > m.Count {
		return evidence.Run{}, false
	}
	return m.Runs[i], true
}

// A signature is what must be the same on all members.
type signature struct {
	call  string
	root  int
	bytes int64
}

// signatureOf lets collective I/O with an offset match that without, as libraries do.
func signatureOf(r evidence.Run) signature {
	return signature{strings.Replace(r.Call, "_at_all", "_all", 1), r.Root, r.Bytes}
}

// findMismatch prefers different calls to different sizes.
func findMismatch(c *comm) (found *mismatch) {
	var starts []uint64
	for _, m := range c.distinct {
		for _, run := range m.Runs {
			starts = append(starts, run.From)
		}
	}
	slices.Sort(starts)
	for _, number := range slices.Compact(starts) {
		if m := compareAt(c, number); m != nil && !m.sizeOnly {
			return m
		} else if m != nil && (found == nil || slices.ContainsFunc(c.distinct, func(h *evidence.Members) bool { return h.Count == number })) {
			found = m
		}
	}
	if found == nil {
		return compareMarks(c)
	}
	return found
}

func compareAt(c *comm, number uint64) *mismatch {
	camps := divide(c, func(m *evidence.Members) (signature, evidence.Run, bool) {
		run, ok := runAt(m, number)
		return signatureOf(run), run, ok
	})
	if camps == nil {
		return nil
	}
	first := signatureOf(camps[0].Run)
	return &mismatch{comm: c, number: number, camps: camps, sizeOnly: !slices.ContainsFunc(camps, func(other camp) bool {
		return signatureOf(other.Run).call != first.call || other.Root != first.root
	})}
}

func compareMarks(c *comm) *mismatch {
	for i := range bits.UintSize {
		if camps := divide(c, func(m *evidence.Members) (uint32, evidence.Run, bool) {
			if i >= len(m.Marks) {
				return 0, evidence.Run{}, false
			}
			return m.Marks[i], evidence.Run{}, true
		}); camps != nil {
			return &mismatch{comm: c, number: 1 << i, camps: camps, past: true}
		}
	}
	return nil
}

// divide sorts the members that have a key by it. It returns nil if all have the same.
func divide[K comparable](c *comm, keyOf func(*evidence.Members) (K, evidence.Run, bool)) (camps []camp) {
	var first K
	seen := false
	if !slices.ContainsFunc(c.distinct, func(m *evidence.Members) bool {
		key, _, ok := keyOf(m)
		if ok && !seen {
			first, seen = key, true
		}
		return ok && key != first
	}) {
		return nil
	}
	index := map[K]int{}
	var members []idset.Builder
	for _, m := range c.distinct {
		if key, run, ok := keyOf(m); ok {
			if _, known := index[key]; !known {
				index[key], camps, members = len(camps), append(camps, camp{Run: run}), append(members, idset.Builder{})
			}
			members[index[key]].AddSet(m.Ranks)
		}
	}
	for i := range camps {
		camps[i].ranks = members[i].Set()
	}
	slices.SortFunc(camps, func(a, b camp) int { return cmp.Or(b.ranks.Len()-a.ranks.Len(), a.ranks[0].Lo-b.ranks[0].Lo) })
	return camps
}

// minority is all camps but the largest. Where none is the largest, it is all.
func (m *mismatch) minority() idset.Set {
	var ranks idset.Builder
	for i, c := range m.camps {
		if i > 0 || c.ranks.Len() == m.camps[1].ranks.Len() {
			ranks.AddSet(c.ranks)
		}
	}
	return ranks.Set()
}

// isAt reports whether the rank has begun the mismatched collective, and not completed it.
func (r rank) isAt(m *mismatch) bool {
	return !m.past && slices.ContainsFunc(r.Posted, func(op evidence.Op) bool { return op.Comm == m.comm.ID && op.Number == m.number })
}

// hasCounts reports whether a collective takes a count for each rank. Those are not compared.
func hasCounts(op evidence.Op) bool {
	return op.Kind.IsCollective() && (strings.HasSuffix(op.Call, "v") || strings.HasSuffix(op.Call, "allw") || strings.HasSuffix(op.Call, "educe_scatter"))
}

func (r rank) waitsWithCounts() bool { return r.waits() && slices.ContainsFunc(r.Posted, hasCounts) }
