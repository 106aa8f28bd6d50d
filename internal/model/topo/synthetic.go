package topo

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file parses hwloc's synthetic descriptions.

// parseSynthetic reads a line such as "package:2 core:8 pu:2". Each word gives the
// number of objects inside one object of the word before.
func parseSynthetic(text string) (*Machine, error) {
	const example = "write a line such as: package:2 numa:2 l3:1 core:8 pu:2"
	if _, threads, _ := strings.Cut(strings.ToLower(text), "pu:"); strings.Contains(threads, "indexes=") {
		return nil, errors.New("rankrun numbers a line's CPUs in order, and cannot follow its indexes; " +
			"give the XML instead: lstopo machine.xml")
	}
	var counts [Levels]int // by level: the objects in the whole machine
	total := 1
	for word := range strings.FieldsSeq(text) {
		word, _, _ = strings.Cut(word, "(") // Attributes, such as a size, are skipped.
		name, number, _ := strings.Cut(word, ":")
		if attached, ok := strings.CutPrefix(word, "["); ok { // hwloc 2 writes a NUMA node as "[numa]".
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
		total *= count
		if level != ignored {
			counts[level] = total
		}
	}
	return uniformMachine(counts, total)
}

// uniformMachine numbers cpus CPUs in order, and divides them evenly among the objects of each level.
func uniformMachine(counts [Levels]int, cpus int) (*Machine, error) {
	b := &builder{}
	for cpu := range cpus {
		b.cpus = append(b.cpus, cpu)
	}
	for level, count := range counts {
		for i := range count {
			b.groups[level] = append(b.groups[level], idset.Range(i*cpus/count, (i+1)*cpus/count-1))
		}
	}
	return b.build()
}
