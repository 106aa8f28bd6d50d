package verdict

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file compares the collectives that the members of a communicator have made.

// A CollectiveMismatch is a collective at which the members of a communicator have made different calls.
type CollectiveMismatch struct {
	Comm     *Comm
	Number   uint64    // of the collective on its communicator
	Variants []Variant // at least two, the one with the most ranks first

	// OffRecord says that the calls themselves are no longer on record, and only their digests differ. The first
	// difference then lies after Number/2 and no later than Number, and the variants have no Run.
	OffRecord bool

	sizeOnly     bool // the calls and roots agree; libraries often let that pass
	operandsOnly bool // the sizes agree too
}

// A Variant is one of the calls of a mismatch, and the ranks that have made it.
type Variant struct {
	evidence.Run
	Ranks idset.Set
}

// IsAt reports whether the rank has begun the mismatched collective, and not completed it.
func (r Rank) IsAt(m *CollectiveMismatch) bool {
	isMismatched := func(op evidence.Op) bool { return op.Comm == m.Comm.ID && op.Number == m.Number }
	return !m.OffRecord && slices.ContainsFunc(r.Posted, isMismatched)
}

// MayYetFail reports whether a communicator's only mismatch is some rank's latest call. That rank's error handler may
// be running there, and then the call will fail and will not count.
func (w *World) MayYetFail(m *CollectiveMismatch) bool {
	isEarlierMismatch := func(number uint64) bool { return number < m.Number && m.Comm.compareCalls(number) != nil }
	if m.OffRecord || slices.ContainsFunc(m.Comm.startsOfRuns(), isEarlierMismatch) {
		return false
	}
	return w.Any(func(rank Rank) bool {
		last := len(rank.Recent) - 1
		return rank.IsAt(m) || last >= 0 && rank.Recent[last].Comm == m.Comm.ID && rank.Recent[last].Number == m.Number
	})
}

// minority returns the ranks of all variants but the largest. If the two largest are tied, it returns all ranks.
func (m *CollectiveMismatch) minority() idset.Set {
	sets := make([]idset.Set, len(m.Variants))
	for i, v := range m.Variants {
		sets[i] = v.Ranks
	}
	return minorityOf(sets...)
}

// minorityOf returns the ranks of all sets but the largest. If no one set is the largest, it returns all ranks.
func minorityOf(sets ...idset.Set) idset.Set {
	slices.SortStableFunc(sets, func(a, b idset.Set) int { return b.Len() - a.Len() })
	if sets[0].Len() > sets[1].Len() {
		sets = sets[1:]
	}
	var ranks idset.Builder
	for _, set := range sets {
		ranks.AddSet(set)
	}
	return ranks.Set()
}

func (m *CollectiveMismatch) cause() Cause {
	switch {
	case m.operandsOnly:
		return DifferentOperands
	case m.sizeOnly:
		return DifferentSizes
	case !m.OffRecord && m.Variants[0].Call == m.Variants[1].Call:
		return DifferentRoots
	}
	return DifferentCalls
}

// A signature is what must be the same in all members' calls.
type signature struct {
	call  string
	root  int
	bytes int64
}

func signatureOf(r evidence.Run) signature { return signature{comparableCall(r.Call), r.Root, r.Bytes} }

func (w *World) findMismatches() {
	for _, c := range w.Comms {
		if !c.inconsistent && !c.miscounted {
			starts := c.startsOfRuns()
			c.mismatch = c.findMismatch(starts)
			c.operandMismatch = c.findOperandMismatch(starts)
		}
	}
}

// startsOfRuns returns the numbers at which some member begins a run. Only there can members begin to differ.
func (c *Comm) startsOfRuns() (starts []uint64) {
	for _, history := range c.histories {
		for _, run := range history.Runs {
			starts = append(starts, run.From)
		}
	}
	slices.Sort(starts)
	return slices.Compact(starts)
}

// findOperandMismatch returns the first collective that differs only in its operator or its numbers.
func (c *Comm) findOperandMismatch(starts []uint64) *CollectiveMismatch {
	for _, number := range starts {
		splitBy := func(operand func(evidence.Run) string) []Variant {
			return splitMembers(c, func(history *evidence.Members) (string, evidence.Run, bool) {
				run, onRecord := runAt(history, number)
				return operand(run), run, onRecord && operand(run) != ""
			})
		}
		variants := splitBy(func(run evidence.Run) string { return run.Operator })
		if variants == nil {
			variants = splitBy(func(run evidence.Run) string { return string(run.Numbers) })
		}
		if variants != nil && c.compareCalls(number) == nil {
			return &CollectiveMismatch{Comm: c, Number: number, Variants: variants, operandsOnly: true}
		}
	}
	return nil
}

// operandMismatchBefore returns the operandMismatch, if it is recent enough to explain a standstill at a collective.
func (c *Comm) operandMismatchBefore(number uint64) *CollectiveMismatch {
	if m := c.operandMismatch; m != nil && m.Number < number && number-m.Number <= maxCollectivesAfterMismatch {
		return m
	}
	return nil
}

// LocationOf returns where a variant's ranks have made their call. It prefers the location of a rank that is still in
// the call. The record has only the call's direct caller, which may be a wrapper.
func (w *World) LocationOf(m *CollectiveMismatch, v Variant) evidence.Frame {
	for n := range v.Ranks.All() {
		rank := w.Ranks[n]
		if rank.IsAt(m) && rank.Location != (evidence.Frame{}) && len(rank.Waits) > 0 && rank.Waits[0].Call == v.Call {
			return rank.Location
		}
	}
	if commRank := slices.Index(m.Comm.worldRanks, int32(v.Ranks[0].Lo)); commRank >= 0 {
		if path := pathAt(m.Comm.historyOf[commRank], m.Number); path != nil {
			return path[len(path)-1]
		}
	}
	return v.Location
}

func (w *World) differInLocation(m *CollectiveMismatch) bool {
	a, b := w.LocationOf(m, m.Variants[0]), w.LocationOf(m, m.Variants[1])
	return a != b && a != evidence.Frame{} && b != evidence.Frame{}
}

// findMismatch returns the first mismatch of calls or roots. Failing that, it returns one of sizes: the latest at
// which some member still stands, or else the first. Failing that too, it compares the digests of older calls.
func (c *Comm) findMismatch(starts []uint64) *CollectiveMismatch {
	var ofSizes *CollectiveMismatch
	for _, number := range starts {
		endsHere := func(history *evidence.Members) bool { return history.Count == number }
		switch m := c.compareCalls(number); {
		case m == nil:
		case !m.sizeOnly:
			return m
		case ofSizes == nil || slices.ContainsFunc(c.histories, endsHere):
			ofSizes = m
		}
	}
	if ofSizes != nil {
		return ofSizes
	}
	return c.compareDigests()
}

// compareCalls compares one collective, among the members that have it on record.
func (c *Comm) compareCalls(number uint64) *CollectiveMismatch {
	variants := splitMembers(c, func(history *evidence.Members) (signature, evidence.Run, bool) {
		run, onRecord := runAt(history, number)
		return signatureOf(run), run, onRecord
	})
	if variants == nil {
		return nil
	}
	first := signatureOf(variants[0].Run)
	hasOtherCallOrRoot := func(v Variant) bool { return comparableCall(v.Call) != first.call || v.Root != first.root }
	sizeOnly := !slices.ContainsFunc(variants, hasOtherCallOrRoot)
	return &CollectiveMismatch{Comm: c, Number: number, Variants: variants, sizeOnly: sizeOnly}
}

// compareDigests compares the digests of the members' first 1, 2, 4, 8 ... collectives.
func (c *Comm) compareDigests() *CollectiveMismatch {
	for i := range bits.UintSize {
		variants := splitMembers(c, func(history *evidence.Members) (uint32, evidence.Run, bool) {
			if i >= len(history.Marks) {
				return 0, evidence.Run{}, false
			}
			return history.Marks[i], evidence.Run{}, true
		})
		if variants != nil {
			return &CollectiveMismatch{Comm: c, Number: 1 << i, Variants: variants, OffRecord: true}
		}
	}
	return nil
}

// runAt returns the run that holds a collective, if the members have begun that and still have it on record.
func runAt(history *evidence.Members, number uint64) (run evidence.Run, onRecord bool) {
	compare := func(r evidence.Run, number uint64) int { return cmp.Compare(r.From, number) }
	i, startsRun := slices.BinarySearchFunc(history.Runs, number, compare)
	if !startsRun {
		i--
	}
	if i < 0 || number > history.Count {
		return evidence.Run{}, false
	}
	return history.Runs[i], true
}

// A keyFunc returns what is compared of a history and the run that it comes from, or false if the history lacks it.
type keyFunc[K comparable] func(*evidence.Members) (K, evidence.Run, bool)

// splitMembers sorts the members that have a key into one Variant for each. It returns nil if all have the same.
func splitMembers[K comparable](c *Comm, keyOf keyFunc[K]) (variants []Variant) {
	if allAgree(c, keyOf) {
		return nil
	}
	index := map[K]int{}
	var members []idset.Builder
	for _, history := range c.histories {
		key, run, ok := keyOf(history)
		if !ok {
			continue
		}
		if _, known := index[key]; !known {
			index[key] = len(variants)
			variants = append(variants, Variant{Run: run})
			members = append(members, idset.Builder{})
		}
		members[index[key]].AddSet(history.Ranks)
	}
	for i := range variants {
		variants[i].Ranks = members[i].Set()
	}
	slices.SortFunc(variants, func(a, b Variant) int {
		return cmp.Or(b.Ranks.Len()-a.Ranks.Len(), a.Ranks[0].Lo-b.Ranks[0].Lo)
	})
	return variants
}

// allAgree reports whether the members that have a key all have the same. It allocates nothing, since they nearly
// always do.
func allAgree[K comparable](c *Comm, keyOf keyFunc[K]) bool {
	var first K
	hasFirst := false
	for _, history := range c.histories {
		switch key, _, ok := keyOf(history); {
		case !ok:
		case !hasFirst:
			first, hasFirst = key, true
		case key != first:
			return false
		}
	}
	return true
}
