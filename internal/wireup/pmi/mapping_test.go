package pmi

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func hostsOf(size int, host func(rank int) int) []int {
	hosts := make([]int, size)
	for rank := range hosts {
		hosts[rank] = host(rank)
	}
	return hosts
}

func TestMapping(t *testing.T) {
	for name, c := range map[string]struct {
		hosts []int
		want  string
	}{
		"one rank":        {[]int{0}, "(vector,(0,1,1))"},
		"one host":        {[]int{0, 0, 0}, "(vector,(0,1,3))"},
		"uneven hosts":    {[]int{0, 0, 0, 1, 2}, "(vector,(0,1,3),(1,2,1))"},
		"almost periodic": {[]int{0, 1, 2, 0, 1, 1}, "(vector,(0,3,1),(0,1,1),(1,1,2))"},
		"many in blocks":  {hostsOf(100_000, func(rank int) int { return rank / 100 }), "(vector,(0,1000,100))"},
		"many in turn":    {hostsOf(100_000, func(rank int) int { return rank % 7 }), "(vector,(0,7,1))"},
		"no short form":   {hostsOf(600, func(rank int) int { return 2 * rank / 3 }), ""},
	} {
		if got := Mapping(c.hosts); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// The decoding is MPICH's: it starts the list again until every rank has a host.
func TestMappingDecodesToTheHosts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.SliceOfN(rapid.IntRange(0, 4), 1, 20).Draw(t, "pattern")
		each := rapid.IntRange(1, 3).Draw(t, "each")
		var seen []int
		hosts := hostsOf(rapid.IntRange(1, 100).Draw(t, "size"), func(rank int) int {
			host := pattern[rank/each%len(pattern)]
			if !slices.Contains(seen, host) {
				seen = append(seen, host)
			}
			return slices.Index(seen, host)
		})
		text := Mapping(hosts)
		var once []int
		for block := range strings.SplitSeq(strings.TrimPrefix(text, "(vector,("), ",(") {
			var first, count, ranks int
			if _, err := fmt.Sscanf(block, "%d,%d,%d)", &first, &count, &ranks); err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			once = append(once, hostsOf(count*ranks, func(rank int) int { return first + rank/ranks })...)
		}
		got := hostsOf(len(hosts), func(rank int) int { return once[rank%len(once)] })
		if !slices.Equal(got, hosts) {
			t.Fatalf("%v became %s, which means %v", hosts, text, got)
		}
	})
}
