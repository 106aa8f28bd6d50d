package launcher

import (
	"slices"
	"testing"
)

func FuzzMappings(f *testing.F) {
	for _, text := range []string{"(vector,(0,2,2))", "(vector,(0,1,3),(1,2,1))", "(vector,(0,9223372036854775807,1))", "(vector,(0,0,1))"} {
		f.Add(text, uint8(5))
	}
	f.Fuzz(func(t *testing.T, text string, ranks uint8) {
		size := int(ranks) + 1
		hosts, more := parseMapping(text, size), parseMapping(text, 2*size)
		if (hosts == nil) != (more == nil) || hosts != nil && (len(hosts) != size || !slices.Equal(hosts, more[:size])) {
			t.Fatalf("%d ranks are on %v, and twice as many on %v", size, hosts, more)
		}
	})
}
