package topo

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// A node is an object of a generated machine, which has online CPUs only.
type node struct {
	level Level
	cpus  idset.Set
	parts []*node // by their lowest CPUs, as hwloc orders them
}

// drawTree returns an uneven machine, and the number of its CPUs with those that are offline.
func drawTree(t *rapid.T) (*node, int) {
	outer := rapid.SampledFrom([][]Level{{Socket, NUMA}, {NUMA, Socket}, {Socket}}).Draw(t, "outer")
	caches := rapid.SampledFrom([][]Level{{}, {L3}, {L3, L2, L1}}).Draw(t, "caches")
	levels := slices.Concat([]Level{Host}, outer, caches, []Level{Core, Thread})
	maxParts := [Levels]int{NUMA: 2, Socket: 2, L3: 2, L2: 2, L1: 1, Core: 3, Thread: 2}
	var threads []*node
	var grow func(levels []Level) *node
	grow = func(levels []Level) *node {
		n := &node{level: levels[0]}
		if n.level == Thread {
			threads = append(threads, n)
			return n
		}
		for range rapid.IntRange(1, maxParts[levels[1]]).Draw(t, "parts") {
			n.parts = append(n.parts, grow(levels[1:]))
		}
		return n
	}
	root := grow(levels)
	numbers := slices.Collect(idset.Range(0, len(threads)+rapid.IntRange(0, 40).Draw(t, "offline")-1).All())
	if rapid.Bool().Draw(t, "interleaved") {
		numbers = rapid.Permutation(numbers).Draw(t, "numbers")
	}
	for i, thread := range threads {
		thread.cpus = idset.Of(numbers[i])
	}
	root.gather()
	return root, len(numbers)
}

func (n *node) gather() {
	for _, part := range n.parts {
		part.gather()
		n.cpus = n.cpus.Union(part.cpus)
	}
	slices.SortFunc(n.parts, func(a, b *node) int { return a.cpus[0].Lo - b.cpus[0].Lo })
}

// sets returns the CPUs of a level's objects, in logical order.
func (n *node) sets(level Level) (sets []idset.Set) {
	if n.level == level {
		return []idset.Set{n.cpus}
	}
	for _, part := range n.parts {
		sets = append(sets, part.sets(level)...)
	}
	return sets
}

func (n *node) expect(t *rapid.T, source string, m *Machine, err error) {
	if err != nil {
		t.Fatalf("%v, from\n%s", err, source)
	}
	for level := range Levels {
		want := n.sets(level)
		if level == NUMA && want == nil {
			want = []idset.Set{n.cpus}
		}
		if got := sets(m, level); got != fmt.Sprint(want) {
			t.Fatalf("the %vs are %s, want %v, from\n%s", level, got, want, source)
		}
	}
}

func sets(m *Machine, level Level) string {
	var all []idset.Set
	for _, o := range m.Objects[level] {
		all = append(all, m.Set(o))
	}
	return fmt.Sprint(all)
}

func mustParse(t *testing.T, text string) *Machine {
	t.Helper()
	m, err := Parse(text)
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return m
}

func TestSingleIsSound(t *testing.T) { expectSound(t, Single()) }

func TestLocality(t *testing.T) {
	m := mustParse(t, "package:2 numa:1 l3:1 core:2 pu:2")
	for want, cpus := range map[string]idset.Set{
		"NM0:SK0:L30:CR1:HT2-3":         idset.Of(2, 3),
		"NM0-1:SK0-1:L30-1:CR0,3:HT0,7": idset.Of(0, 7),
		"":                              nil,
	} {
		if got := m.Locality(cpus); got != want {
			t.Errorf("CPUs %v: got %q, want %q", cpus, got, want)
		}
	}
}

func TestOnlyDropsEmptyObjects(t *testing.T) {
	m := mustParse(t, "package:3 core:2 pu:2").Grant(idset.Range(0, 8)).Only(idset.Of(1, 2, 3, 8, 9, 99))
	got := strings.Join([]string{sets(m, Socket), sets(m, Core), m.Granted.String()}, " ")
	if got != "[1-3 8-9] [1 2-3 8-9] 1-3,8" {
		t.Errorf("got %s", got)
	}
}
