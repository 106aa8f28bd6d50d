package idset

import (
	"testing"

	"pgregory.net/rapid"
)

func TestStringRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		set := Of(rapid.SliceOf(rapid.IntRange(0, 200)).Draw(t, "ids")...)
		if back, err := Parse(set.String()); err != nil || back.String() != set.String() {
			t.Fatalf("%v came back as %v, %v", set, back, err)
		}
	})
}
