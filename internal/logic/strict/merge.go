package strict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file merges the findings of all ranks.

// Errors merges the findings that have one reason and the same calls at the same places, the gravest first. It also
// counts the merged ones that are suppressed, which they are if any of their sides is.
func Errors(findings []evidence.Finding, list []jobinfo.Suppression) (errors []evidence.Finding, suppressed int) {
	index := map[string]int{}
	for _, f := range findings {
		if isPackagesOwn(f) {
			continue
		}
		key := keyOf(f)
		at, isKnown := index[key]
		if !isKnown {
			index[key] = len(errors)
			f.Sides = slices.Clone(f.Sides)
			errors = append(errors, f)
			continue
		}
		errors[at].Count += f.Count
		for i, side := range f.Sides {
			addSide(&errors[at].Sides[i], side)
		}
	}
	all := len(errors)
	errors = slices.DeleteFunc(errors, func(f evidence.Finding) bool {
		isAccepted := func(s evidence.Side) bool { return Accepts(list, f.Reason.Class(), s.Location) }
		return slices.ContainsFunc(f.Sides, isAccepted)
	})
	for i := range errors {
		errors[i].Count = max(1, errors[i].Count) // The rank that counts it may not have told.
	}
	slices.SortFunc(errors, compare)
	return errors, all - len(errors)
}

// addSide keeps the details of the lowest rank.
func addSide(merged *evidence.Side, side evidence.Side) {
	ranks := merged.Ranks.Union(side.Ranks)
	if side.Ranks[0].Lo < merged.Ranks[0].Lo {
		*merged = side
	}
	merged.Ranks = ranks
}

// isPackagesOwn reports whether a leak is of an object that an installed Python package has made, or may
// be, since its place is not known. The recorder has left out those of compiled libraries.
func isPackagesOwn(f evidence.Finding) bool {
	place := f.Sides[0].Location
	isInstalled := strings.Contains(place.File, "/site-packages/") || strings.Contains(place.File, "/dist-packages/")
	return f.Reason == evidence.NeverFreed && place.Module == "" && (isInstalled || place.File == "")
}

func keyOf(f evidence.Finding) string {
	key := string(f.Reason)
	for _, side := range f.Sides {
		key += fmt.Sprint("\n", side.Call, side.Location)
	}
	return key
}

func compare(a, b evidence.Finding) int {
	classes := evidence.ErrorClasses()
	first, second := a.Sides[0], b.Sides[0]
	return cmp.Or(slices.Index(classes, a.Reason.Class())-slices.Index(classes, b.Reason.Class()),
		cmp.Compare(first.Location.File, second.Location.File), first.Location.Line-second.Location.Line,
		cmp.Compare(keyOf(a), keyOf(b)))
}
