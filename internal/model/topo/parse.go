package topo

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// MaxText is the longest description. That of a machine with 1,000 CPUs has about 2 MiB.
const MaxText = 16 << 20

// Parse reads a machine from hwloc's XML, lstopo's text or a synthetic description.
func Parse(text string) (*Machine, error) {
	switch text = strings.TrimSpace(text); {
	case len(text) > MaxText:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB; check that it is the right file", MaxText>>20)
	case strings.HasPrefix(text, "<"):
		return parseXML(text)
	case strings.Contains(text, "L#") || strings.Contains(text, "P#"):
		return parseLstopo(text)
	case strings.Contains(text, ":"):
		return parseSynthetic(text)
	}
	return nil, errors.New("it describes no machine; give hwloc's XML (lstopo machine.xml), lstopo's text, or a line such as: package:2 core:8 pu:2")
}

// Single returns a machine with one CPU.
func Single() *Machine {
	m := &Machine{CPUs: []int{0}, Granted: idset.Of(0)}
	for level := range m.Objects {
		m.Objects[level] = []Object{{0, 1}}
	}
	return m
}

// ignored stands for the objects that placement has no use for.
const ignored = Levels

// levelOf knows hwloc's names for the objects that hold CPUs.
func levelOf(name string) (Level, bool) {
	switch name = strings.ToLower(name); strings.TrimSuffix(name, "cache") {
	case "numanode", "numa", "node":
		return NUMA, true
	case "package", "pack", "socket":
		return Socket, true
	case "l3", "l3u", "l3d":
		return L3, true
	case "l2", "l2u", "l2d":
		return L2, true
	case "l1", "l1u", "l1d":
		return L1, true
	case "core":
		return Core, true
	case "pu", "thread", "hwthread":
		return Thread, true
	case "machine", "die", "l1i", "l2i", "l3i", "l4", "l5":
		return ignored, true
	}
	return ignored, strings.TrimRight(name, "0123456789") == "group" || strings.HasPrefix(name, "group0(")
}

// parseSynthetic reads "package:2 core:8 pu:2": how many of each level lie in one of the level before.
func parseSynthetic(text string) (*Machine, error) {
	const example = "write a line such as: package:2 numa:2 l3:1 core:8 pu:2"
	if _, threads, _ := strings.Cut(strings.ToLower(text), "pu:"); strings.Contains(threads, "indexes=") {
		return nil, errors.New("rankrun numbers a line's CPUs in order, and cannot follow its indexes; give the XML instead: lstopo machine.xml")
	}
	var counts [Levels]int // in the whole machine
	total := 1
	for word := range strings.FieldsSeq(text) {
		word, _, _ = strings.Cut(word, "(") // sizes
		name, number, _ := strings.Cut(word, ":")
		if attached, ok := strings.CutPrefix(word, "["); ok { // as hwloc 2 writes a NUMA node
			name, number = strings.TrimSuffix(attached, "]"), "1"
		}
		level, known := levelOf(name)
		count, err := strconv.Atoi(number)
		switch {
		case !known:
			return nil, fmt.Errorf("%.40q is not a level; %s", name, example)
		case err != nil || count < 1:
			return nil, fmt.Errorf("%.40q has no count; %s", word, example)
		case count > MaxCPUs/total:
			return nil, fmt.Errorf("it has more than the limit of %d CPUs", MaxCPUs)
		case counts[Thread] > 0 || counts[Core] > 0 && level < Core && count > 1:
			return nil, fmt.Errorf("%.40q is out of order, for the largest level comes first; %s", word, example)
		case level != ignored && counts[level] > 0:
			return nil, fmt.Errorf("it gives the level %.40q twice; %s", name, example)
		}
		if total *= count; level != ignored {
			counts[level] = total
		}
	}
	s := &survey{}
	for cpu := range total {
		s.cpus = append(s.cpus, cpu)
	}
	for level, count := range counts {
		for i := range count {
			s.groups[level] = append(s.groups[level], idset.Range(i*total/count, (i+1)*total/count-1))
		}
	}
	return s.machine()
}
