package idset

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Set{
		"":             nil,
		" \n":          nil,
		"7":            {{7, 7}},
		"0-3,8\n":      {{0, 3}, {8, 8}},
		" 8 , 0 - 3":   {{0, 3}, {8, 8}},
		"0-5,2-3,6":    {{0, 6}},
		"0-2147483646": {{0, MaxID}},
	} {
		if got, err := Parse(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseNamesTheBadPart(t *testing.T) {
	for _, part := range []string{
		"", "x", "-1", "1-", "+1", "3-2", "1-2-3", "1 2", "0x1", "2147483647", "99999999999999999999",
	} {
		if set, err := Parse("0," + part); err == nil || !strings.HasPrefix(err.Error(), `"`+part+`"`) {
			t.Errorf("with the part %q, Parse = %v, %v", part, set, err)
		}
	}
}

func TestString(t *testing.T) {
	for want, set := range map[string]Set{
		"": Range(3, 2), "3": Range(3, 3), "3-4": Range(3, 4), "0-2,8": Of(8, 2, 0, 1, 2),
	} {
		if got := set.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestStringRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := Of(rapid.SliceOf(rapid.IntRange(0, 200)).Draw(t, "ids")...)
		if back, err := Parse(set.String()); err != nil || !slices.Equal(back, set) {
			t.Fatalf("%v came back as %v, %v", set, back, err)
		}
		text, _ := set.MarshalText()
		var back Set
		if err := back.UnmarshalText(text); err != nil || !slices.Equal(back, set) {
			t.Fatalf("%v was marshalled as %s, and came back as %v, %v", set, text, back, err)
		}
	})
}

func TestSetsAgreeWithMaps(t *testing.T) {
	const top = 30
	rapid.Check(t, func(t *rapid.T) {
		check := func(what string, set Set, model map[int]bool) {
			want := slices.Sorted(maps.Keys(model))
			if !slices.Equal(slices.Collect(set.All()), want) || set.Len() != len(want) {
				t.Fatalf("%s is %v with Len %d, want %v", what, set, set.Len(), want)
			}
			for id := -1; id <= top+1; id++ {
				if set.Has(id) != model[id] {
					t.Fatalf("%s is %v, and Has(%d) = %v", what, set, id, set.Has(id))
				}
			}
			for i := 1; i < len(set); i++ {
				if set[i].Lo <= set[i-1].Hi+1 {
					t.Fatalf("%s is %v, whose spans touch", what, set)
				}
			}
		}
		draw := func(label string) (Set, map[int]bool) {
			ids := rapid.SliceOfN(rapid.IntRange(0, top), 0, 2*top).Draw(t, label)
			model := map[int]bool{}
			for _, id := range ids {
				model[id] = true
			}
			return Of(ids...), model
		}
		a, inA := draw("a")
		b, inB := draw("b")
		either, both := maps.Clone(inA), maps.Clone(inA)
		maps.Copy(either, inB)
		maps.DeleteFunc(both, func(id int, _ bool) bool { return !inB[id] })

		check("the union", a.Union(b), either)
		check("the intersection", a.Intersect(b), both)
		onlyA := maps.Clone(inA)
		maps.DeleteFunc(onlyA, func(id int, _ bool) bool { return inB[id] })
		check("the difference", a.Without(b), onlyA)

		var builder Builder
		builder.AddSet(a)
		for id := range b.All() {
			builder.Add(id)
		}
		check("the built union", builder.Set(), either)

		// These come last, to show that the operations left their operands alone.
		check("a", a, inA)
		check("b", b, inB)
	})
}
