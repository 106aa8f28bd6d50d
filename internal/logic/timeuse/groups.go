package timeuse

import (
	"cmp"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file sorts the ranks into a few groups, so that ten thousand of them read like four.

// groupRanks gives the ranks that are waited for groups of their own, and divides the others where they differ by more
// than noise.
func groupRanks(ranks []profile.Rank, waitedFor []profile.Blame, noise float64) []profile.Group {
	const maxGroups, minDifference = 4, 0.1
	groups, rest := []profile.Group{}, make([]*profile.Rank, len(ranks))
	for i := range ranks {
		rest[i] = &ranks[i]
	}
	for _, b := range waitedFor {
		var slow []*profile.Rank
		rest = slices.DeleteFunc(rest, func(r *profile.Rank) bool {
			isSlow := !b.Moves && b.Ranks.Has(r.Rank)
			if isSlow {
				slow = append(slow, r)
			}
			return isSlow
		})
		if slow != nil {
			groups = append(groups, newGroup(slow, true))
		}
	}
	if len(rest) == 0 {
		return groups
	}
	slices.SortStableFunc(rest, func(a, b *profile.Rank) int { return cmp.Compare(idleness(a), idleness(b)) })
	parts := [][]*profile.Rank{rest}
	for len(parts) < max(2, maxGroups-len(groups)) {
		best, bestCut, bestDifference := -1, 0, max(minDifference, noise)
		for i, part := range parts {
			if cut, difference := divide(part); difference > bestDifference {
				best, bestCut, bestDifference = i, cut, difference
			}
		}
		if best < 0 {
			break
		}
		parts = slices.Replace(parts, best, best+1, parts[best][:bestCut], parts[best][bestCut:])
	}
	for _, part := range parts {
		groups = append(groups, newGroup(part, false))
	}
	return groups
}

// idleness is the figure by which ranks are compared. It keeps those without a record apart from the others.
func idleness(r *profile.Rank) float64 {
	if r.MPI == nil {
		return -1 - r.CPU
	}
	return *r.MPI
}

// divide takes ranks in the order of their idleness. It returns the cut that leaves the two sides most alike within
// themselves, and the difference between their means.
func divide(ranks []*profile.Rank) (cut int, difference float64) {
	var all, before, best float64
	for _, r := range ranks {
		all += idleness(r)
	}
	for i := 1; i < len(ranks); i++ {
		before += idleness(ranks[i-1])
		left, right := float64(i), float64(len(ranks)-i)
		d := (all-before)/right - before/left
		if spread := left * right * d * d; spread > best {
			cut, difference, best = i, d, spread
		}
	}
	return cut, difference
}

func newGroup(ranks []*profile.Rank, isWaitedFor bool) profile.Group {
	slices.SortFunc(ranks, func(a, b *profile.Rank) int { return a.Rank - b.Rank })
	var numbers idset.Builder
	var sum profile.Use
	var inMPI, known float64
	for _, r := range ranks {
		numbers.Add(r.Rank)
		sum.CPU, sum.Denied, sum.IO, sum.Paging = sum.CPU+r.CPU, sum.Denied+r.Denied, sum.IO+r.IO, sum.Paging+r.Paging
		sum.PeakBytes = max(sum.PeakBytes, r.PeakBytes)
		if r.MPI != nil {
			inMPI, known = inMPI+*r.MPI, known+1
		}
	}
	n := float64(len(ranks))
	g := profile.Group{Ranks: numbers.Set(), IsWaitedFor: isWaitedFor}
	g.Use = profile.Use{
		CPU: round(sum.CPU / n), Denied: round(sum.Denied / n), IO: round(sum.IO / n), Paging: round(sum.Paging / n),
		PeakBytes: sum.PeakBytes,
	}
	if known > 0 {
		g.MPI = new(round(inMPI / known))
	}
	return g
}
