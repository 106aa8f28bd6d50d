package jobinfo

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

func layoutOf(hosts []int) Layout {
	return NewLayout(hosts, func(id int) string { return fmt.Sprint("n", id) })
}

func TestVector(t *testing.T) {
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
		if got := layoutOf(c.hosts).Vector(600); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// The decoding is MPICH's: it starts the list again until every rank has a host.
func TestVectorDecodesToTheHosts(t *testing.T) {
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
		text := layoutOf(hosts).Vector(1000)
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

func TestVectorKeepsToItsLimit(t *testing.T) {
	const want = "(vector,(0,1,2),(1,1,1))"
	l := layoutOf([]int{0, 0, 1})
	if fits, over := l.Vector(len(want)), l.Vector(len(want)-1); fits != want || over != "" {
		t.Errorf("got %q at the limit, and %q over it", fits, over)
	}
}

func TestLayoutGivesBackEachRanksHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.SliceOfN(rapid.IntRange(3, 8), 1, 20).Draw(t, "pattern")
		size := rapid.IntRange(1, 100).Draw(t, "size")
		want := hostsOf(size, func(rank int) int { return pattern[rank%len(pattern)] })
		l := layoutOf(want)
		var got []int
		for rank, host := range l.Ranks(len(want)) {
			if rank != len(got) || l.Hostnames[host] != fmt.Sprint("n", l.HostIDs[host]) {
				t.Fatalf("%+v gives rank %d the host %d", l, rank, host)
			}
			got = append(got, l.HostIDs[host])
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%v became %+v, which means %v", want, l, got)
		}
	})
}

func TestIsDealtInTurn(t *testing.T) {
	for want, layouts := range map[bool][][]int{
		true:  {{0, 1, 0, 1}, {4, 2, 3, 4}, {0, 1, 2, 0, 1, 0}},
		false: {{0}, {0, 0}, {0, 1}, {0, 0, 1, 1}, {0, 1, 1}, {0, 1, 0, 2}},
	} {
		for _, hosts := range layouts {
			if got := layoutOf(hosts).IsDealtInTurn(len(hosts)); got != want {
				t.Errorf("%v gave %v", hosts, got)
			}
		}
	}
}
