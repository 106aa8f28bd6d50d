package launcher

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMappings(t *testing.T) {
	for text, want := range map[string][]int32{
		"(vector,(0,2,2))": {0, 0, 1, 1, 0}, "(vector,(0,1,1))": {0, 0, 0, 0, 0}, "(vector,(0,1,3),(1,2,1))": {0, 0, 0, 1, 2}, "": nil, "(vector,(0,0,1))": nil,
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

func TestChoiceOfTransport(t *testing.T) {
	for btl, want := range map[string]bool{"": false, "tcp,self": true, "self,vader,tcp": false, "^sm": true, "^openib": false} {
		if OnlyTCP(func(string) string { return btl }) != want {
			t.Errorf("%q is not taken as %v", btl, want)
		}
	}
}
