package idset

import (
	"slices"
	"testing"
)

func FuzzRangeStrings(f *testing.F) {
	f.Add("0-3,8", "2-9")
	f.Add(" 7 , 1 - 2,3\n", "")
	f.Add("0-2147483646", "2147483646,0")
	f.Add("3-1", "1,,2147483647")
	f.Fuzz(func(t *testing.T, first, second string) {
		a, b := parseAndPrint(t, first), parseAndPrint(t, second)
		both, only := a.Intersect(b), a.Without(b)
		if !slices.Equal(both.Union(only), a) || only.Intersect(b) != nil || a.Union(b).Len() != only.Len()+b.Len() {
			t.Fatalf("%v and %v share %v, and leave %v", a, b, both, only)
		}
	})
}

func parseAndPrint(t *testing.T, text string) Set {
	set, _ := Parse(text)
	for i, span := range set {
		inRange := 0 <= span.Lo && span.Lo <= span.Hi && span.Hi <= MaxID
		followsAGap := i == 0 || span.Lo > set[i-1].Hi+1
		if !inRange || !followsAGap || !set.Has(span.Hi) || set.Has(span.Hi+1) {
			t.Fatalf("%q gave %#v", text, set)
		}
	}
	if back, err := Parse(set.String()); err != nil || !slices.Equal(back, set) {
		t.Fatalf("%v came back as %v, %v", set, back, err)
	}
	return set
}
