package topo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file holds the Machine, and the questions that it answers.

// MaxCPUs bounds a machine's CPU numbers. It is twice what Linux can be built for.
const MaxCPUs = 16384

// A Level is a kind of object. Objects nest by the CPUs that they hold. If two hold
// the same CPUs, the one with the lower Level counts as the outer.
type Level int

// The levels.
const (
	Host Level = iota
	NUMA
	Socket
	L3
	L2
	L1
	Core
	Thread
	Levels // the number of levels
)

// String returns the name that messages use.
func (l Level) String() string {
	names := [Levels]string{
		"host", "NUMA node", "socket", "L3 cache", "L2 cache", "L1 cache", "core", "hardware thread",
	}
	return names[l]
}

// An Object is a socket, cache, core or the like. It holds the CPU indexes from Lo
// up to, but not including, Hi.
type Object struct{ Lo, Hi int }

// Len counts the object's threads.
func (o Object) Len() int { return o.Hi - o.Lo }

// A Machine is the CPUs that are online and inside the cpuset. Hosts may share
// one, so it must not be changed once it is in use.
type Machine struct {
	CPUs    []int            // the kernel's CPU numbers, by CPU index
	Objects [Levels][]Object // in rising order. Cores and threads leave no gap; other levels may.
	Granted idset.Set        // the CPUs that ranks may use
	Slow    idset.Set        // the CPUs of efficiency cores
	Quota   int              // the whole CPUs' worth of time that may be used; 0 for no limit

	Devices          // empty unless they were searched for, or described
	HasSearched bool // for devices, so that it has none but those listed
}

// Single returns a machine with one CPU.
func Single() *Machine {
	m := &Machine{CPUs: []int{0}, Granted: idset.Of(0)}
	for level := range m.Objects {
		m.Objects[level] = []Object{{0, 1}}
	}
	return m
}

// Whole returns the object of all threads.
func (m *Machine) Whole() Object { return Object{0, len(m.CPUs)} }

// Count returns the number of objects at a level.
func (m *Machine) Count(level Level) int { return len(m.Objects[level]) }

// Touching returns the objects of a level that share a hardware thread with o. Their
// numbers run from first up to, but not including, end.
func (m *Machine) Touching(level Level, o Object) (first, end int) {
	objects := m.Objects[level]
	first, _ = slices.BinarySearchFunc(objects, o.Lo+1, func(x Object, i int) int { return cmp.Compare(x.Hi, i) })
	end, _ = slices.BinarySearchFunc(objects, o.Hi, func(x Object, i int) int { return cmp.Compare(x.Lo, i) })
	return first, end
}

// At returns the number of the object of a level that holds a CPU index. It reports
// false if the level has a gap there.
func (m *Machine) At(level Level, cpuIndex int) (int, bool) {
	first, end := m.Touching(level, Object{cpuIndex, cpuIndex + 1})
	return first, first < end
}

// Set returns the CPUs of some objects.
func (m *Machine) Set(objects ...Object) idset.Set {
	var cpus []int
	for _, o := range objects {
		cpus = append(cpus, m.CPUs[o.Lo:o.Hi]...)
	}
	return idset.Of(cpus...)
}

// Holding returns, by level, the numbers of the objects that hold any of cpus.
func (m *Machine) Holding(cpus idset.Set) (numbers [Levels][]int) {
	for index, cpu := range m.CPUs {
		if !cpus.Has(cpu) {
			continue
		}
		for level, found := range numbers {
			if n, ok := m.At(Level(level), index); ok && (found == nil || found[len(found)-1] != n) {
				numbers[level] = append(found, n)
			}
		}
	}
	return numbers
}

// Grant returns a copy in which only those granted CPUs stay granted that are in cpus.
func (m *Machine) Grant(cpus idset.Set) *Machine {
	narrowed := *m
	narrowed.Granted = m.Granted.Intersect(cpus)
	return &narrowed
}

// Only returns the part of the machine that lies in cpus. Objects keep their order.
// Those that become empty are dropped, so CPU indexes and object numbers change.
func (m *Machine) Only(cpus idset.Set) *Machine {
	part := &Machine{Granted: m.Granted.Intersect(cpus), Slow: m.Slow.Intersect(cpus), Quota: m.Quota}
	part.Devices, part.HasSearched = m.Devices, m.HasSearched
	before := make([]int, len(m.CPUs)+1) // by CPU index: how many earlier CPUs are kept
	for index, cpu := range m.CPUs {
		if cpus.Has(cpu) {
			part.CPUs = append(part.CPUs, cpu)
		}
		before[index+1] = len(part.CPUs)
	}
	if len(part.CPUs) == len(m.CPUs) {
		return m
	}
	for level, objects := range m.Objects {
		for _, o := range objects {
			if kept := (Object{before[o.Lo], before[o.Hi]}); kept.Len() > 0 {
				part.Objects[level] = append(part.Objects[level], kept)
			}
		}
	}
	return part
}

// Locality returns PMIx's description of where cpus lie, as in "NM0:SK0:L30:L21:L11:CR1:HT2-3".
// Ranks compare these to learn what they share.
func (m *Machine) Locality(cpus idset.Set) string {
	prefixes := [Levels]string{NUMA: "NM", Socket: "SK", L3: "L3", L2: "L2", L1: "L1", Core: "CR", Thread: "HT"}
	var parts []string
	for level, numbers := range m.Holding(cpus) {
		if Level(level) != Host && len(numbers) > 0 {
			parts = append(parts, prefixes[level]+idset.Of(numbers...).String())
		}
	}
	return strings.Join(parts, ":")
}
