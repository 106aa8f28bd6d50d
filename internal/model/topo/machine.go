// Package topo describes the CPUs of a machine: found in sysfs, or read from
// hwloc's XML, lstopo's text or a synthetic description.
//
// There is no tree. Hardware threads stand in one row, in hwloc's logical order,
// and a socket, cache or core is a stretch of that row. So levels nest by what
// they really contain, whichever way round.
package topo

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// MaxCPUs bounds a machine's CPU numbers. It is twice what Linux can be built for.
const MaxCPUs = 16384

// A Level is a kind of object. Of two objects with the same CPUs, that of the lower Level is the outer.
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
	Levels // their number
)

func (l Level) String() string {
	return [Levels]string{"host", "NUMA node", "socket", "L3 cache", "L2 cache", "L1 cache", "core", "hardware thread"}[l]
}

// An Object is the threads from place Lo up to, but not including, Hi.
type Object struct{ Lo, Hi int }

// Len counts the object's threads.
func (o Object) Len() int { return o.Hi - o.Lo }

// A Machine is the CPUs that are online and inside the cpuset. It does not change.
type Machine struct {
	CPUs    []int            // the kernel's number of the thread at each place
	Objects [Levels][]Object // in rising order. Cores and threads leave no gap; other levels may.
	Granted idset.Set        // the CPUs that ranks may use
	Slow    idset.Set        // those of efficiency cores
	Quota   int              // the whole CPUs' worth of time that may be used; 0 for no limit
}

// Whole returns the object of all threads.
func (m *Machine) Whole() Object { return Object{0, len(m.CPUs)} }

// Count returns the number of objects at a level.
func (m *Machine) Count(level Level) int { return len(m.Objects[level]) }

// Touching returns the numbers, from first up to end, of a level's objects that share a thread with o.
func (m *Machine) Touching(level Level, o Object) (first, end int) {
	first, _ = slices.BinarySearchFunc(m.Objects[level], o.Lo+1, func(x Object, place int) int { return cmp.Compare(x.Hi, place) })
	end, _ = slices.BinarySearchFunc(m.Objects[level], o.Hi, func(x Object, place int) int { return cmp.Compare(x.Lo, place) })
	return first, end
}

// At returns the number of the object that holds the thread at place, if the level has one.
func (m *Machine) At(level Level, place int) (int, bool) {
	first, end := m.Touching(level, Object{place, place + 1})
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
	for place, cpu := range m.CPUs {
		if !cpus.Has(cpu) {
			continue
		}
		for level, found := range numbers {
			if n, ok := m.At(Level(level), place); ok && (found == nil || found[len(found)-1] != n) {
				numbers[level] = append(found, n)
			}
		}
	}
	return numbers
}

// Grant returns the machine with no more than cpus granted.
func (m *Machine) Grant(cpus idset.Set) *Machine {
	narrowed := *m
	narrowed.Granted = m.Granted.Intersect(cpus)
	return &narrowed
}

// Only returns a machine of those of cpus that this one has. Objects keep their order, and are numbered anew.
func (m *Machine) Only(cpus idset.Set) *Machine {
	part := &Machine{Granted: m.Granted.Intersect(cpus), Slow: m.Slow.Intersect(cpus), Quota: m.Quota}
	before := make([]int, len(m.CPUs)+1) // the threads kept before each place
	for place, cpu := range m.CPUs {
		if cpus.Has(cpu) {
			part.CPUs = append(part.CPUs, cpu)
		}
		before[place+1] = len(part.CPUs)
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
	var parts []string
	for level, numbers := range m.Holding(cpus) {
		if Level(level) != Host && len(numbers) > 0 {
			parts = append(parts, [Levels]string{"", "NM", "SK", "L3", "L2", "L1", "CR", "HT"}[level]+idset.Of(numbers...).String())
		}
	}
	return strings.Join(parts, ":")
}

// cpuNumber reads a CPU's number.
func cpuNumber(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	return int(n), err == nil && n < MaxCPUs
}
