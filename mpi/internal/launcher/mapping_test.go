package launcher

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMappings(t *testing.T) {
	for text, want := range map[string][]int32{
		"(vector,(0,2,2))":         {0, 0, 1, 1, 0},
		"(vector,(0,1,1))":         {0, 0, 0, 0, 0},
		"(vector,(0,1,3),(1,2,1))": {0, 0, 0, 1, 2},
		"":                         nil,
		"(vector,(0,0,1))":         nil,
	} {
		if got := parseMapping(text, 5); !slices.Equal(got, want) {
			t.Errorf("%q gave %v", text, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`\(vector(,\(-?\d{1,19},\d{0,19},\d{1,2}\)?){0,3}\)`).Draw(t, "text")
		if got := parseMapping(text, 9); got != nil && len(got) != 9 {
			t.Fatalf("got %v", got)
		}
	})
}

func FuzzMappings(f *testing.F) {
	for _, text := range []string{
		"(vector,(0,2,2))",
		"(vector,(0,1,3),(1,2,1))",
		"(vector,(0,9223372036854775807,1))",
		"(vector,(0,0,1))",
	} {
		f.Add(text, uint8(5))
	}
	f.Fuzz(func(t *testing.T, text string, ranks uint8) {
		size := int(ranks) + 1
		hosts, more := parseMapping(text, size), parseMapping(text, 2*size)
		if hosts == nil && more == nil {
			return
		}
		if len(hosts) != size || more == nil || !slices.Equal(hosts, more[:size]) {
			t.Fatalf("%d ranks are on %v, and twice as many on %v", size, hosts, more)
		}
	})
}
