package place

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// A Pin is one line of a rankfile.
type Pin struct {
	Rank, Line int
	Host       hostlist.Host
	Paths      []Path
}

// A Path names cores: by their numbers, by socket and core, or by socket, core
// and thread. A nil step stands for all.
type Path [][]int

const (
	pinExample = "write a line such as: rank 0=node1 slot=0:0-3"
	// maxNamed bounds the cores that all lines together name, ranges counted out.
	maxNamed = 1 << 24
)

// ParseRankfile reads the text of the rankfile called name, and returns its pins by rank.
func ParseRankfile(name, text string) ([]Pin, error) {
	var pins []Pin
	number, named := 0, 0
	for line := range strings.Lines(text) {
		number++
		if line, _, _ = strings.Cut(line, "#"); strings.TrimSpace(line) == "" {
			continue
		}
		pin, err := parsePin(line, &named)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
		pin.Line = number
		pins = append(pins, pin)
	}
	slices.SortStableFunc(pins, func(a, b Pin) int { return cmp.Compare(a.Rank, b.Rank) })
	for rank, pin := range pins {
		if pin.Rank < rank {
			return nil, fmt.Errorf("%s:%d: rank %d is placed on line %d already; keep one of the two", name, pin.Line, pin.Rank, pins[rank-1].Line)
		}
		if pin.Rank > rank {
			return nil, fmt.Errorf("the rankfile %s has no line for rank %d; number its ranks from 0, with no gap", name, rank)
		}
	}
	if len(pins) == 0 {
		return nil, fmt.Errorf("the rankfile %s places no rank; %s", name, pinExample)
	}
	return pins, nil
}

func parsePin(line string, named *int) (pin Pin, err error) {
	const longest = 64 << 10
	if len(line) > longest {
		return pin, fmt.Errorf("the line is longer than the limit of %d KiB; %s", longest>>10, pinExample)
	}
	words := strings.Fields(strings.ReplaceAll(line, "=", " = "))
	if len(words) < 7 || !strings.EqualFold(words[0], "rank") || words[2] != "=" || words[5] != "=" || strings.TrimSuffix(strings.ToLower(words[4]), "s") != "slot" {
		return pin, fmt.Errorf("%.60q is cut short or mistyped; %s", strings.TrimSpace(line), pinExample)
	}
	if pin.Rank, err = strconv.Atoi(words[1]); err != nil || pin.Rank < 0 {
		return pin, fmt.Errorf("%.40q is not a rank; %s", words[1], pinExample)
	}
	hosts, err := hostlist.ParseOption(words[3])
	if err != nil {
		return pin, err
	}
	if len(hosts) > 1 || hosts[0].Slots != 0 {
		return pin, fmt.Errorf("%.40q is not one host; %s", words[3], pinExample)
	}
	pin.Host = hosts[0].Host
	for text := range strings.SplitSeq(strings.Join(words[6:], " "), ";") {
		path, err := parsePath(text, named)
		if err != nil {
			return pin, err
		}
		pin.Paths = append(pin.Paths, path)
	}
	return pin, nil
}

func parsePath(text string, named *int) (path Path, err error) {
	if strings.Count(text, ":") > 2 {
		return nil, errors.New("a slot has more than socket:core:thread; part several with ';', as in slot=0:1;1:2")
	}
	for word := range strings.SplitSeq(text, ":") {
		var step []int
		if strings.TrimSpace(word) != "*" {
			if step, err = ParseCores(word); err != nil {
				return nil, err
			}
		}
		if *named += len(step); *named > maxNamed {
			return nil, fmt.Errorf("the file names more than the limit of %d cores", maxNamed)
		}
		path = append(path, step)
	}
	return path, nil
}
