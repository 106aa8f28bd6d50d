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

// This file parses Open MPI's rankfiles. explicit.go maps ranks by them.

// A Pin is one line of a rankfile, such as "rank 0=node1 slot=0:1;1:2".
type Pin struct {
	Rank, Line int
	Host       hostlist.Host
	Paths      []Path // the rank gets the CPUs of all
}

// A Path names CPUs in one to three steps: cores; sockets and their cores; or sockets,
// cores and hardware threads. Each step is a list of numbers, or nil for "*".
type Path [][]int

const (
	pinExample = "write a line such as: rank 0=node1 slot=0:0-3"
	maxPinLine = 64 << 10
	// maxNumbers bounds the numbers in a whole file, with ranges counted out, and so the memory that it takes.
	maxNumbers = 1 << 24
)

// A rankfileParser counts what the lines so far have named.
type rankfileParser struct{ numbers int }

// ParseRankfile reads the text of the rankfile called name, and returns its pins by
// rank. The lines may come in any order, but must name each rank from 0 up exactly once.
func ParseRankfile(name, text string) ([]Pin, error) {
	var parser rankfileParser
	var pins []Pin
	number := 0
	for line := range strings.Lines(text) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if strings.TrimSpace(line) == "" {
			continue
		}
		pin, err := parser.parsePin(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
		pin.Line = number
		pins = append(pins, pin)
	}
	slices.SortStableFunc(pins, func(a, b Pin) int { return cmp.Compare(a.Rank, b.Rank) })
	for rank, pin := range pins {
		if pin.Rank < rank {
			return nil, fmt.Errorf("%s:%d: rank %d is placed on line %d already; keep one of the two",
				name, pin.Line, pin.Rank, pins[rank-1].Line)
		}
		if pin.Rank > rank {
			return nil, fmt.Errorf("the rankfile %s has no line for rank %d; number its ranks from 0, with no gap",
				name, rank)
		}
	}
	if len(pins) == 0 {
		return nil, fmt.Errorf("the rankfile %s places no rank; %s", name, pinExample)
	}
	return pins, nil
}

// cutPin splits "rank RANK=HOST slot=PATHS", and reports whether the line has that form.
func cutPin(line string) (rank, host, paths string, ok bool) {
	fields := strings.Fields(strings.ReplaceAll(line, "=", " = "))
	if len(fields) < 7 {
		return "", "", "", false
	}
	slot := strings.ToLower(fields[4])
	hasKeywords := strings.EqualFold(fields[0], "rank") && (slot == "slot" || slot == "slots")
	ok = hasKeywords && fields[2] == "=" && fields[5] == "="
	return fields[1], fields[3], strings.Join(fields[6:], " "), ok
}

func (p *rankfileParser) parsePin(line string) (Pin, error) {
	if len(line) > maxPinLine {
		return Pin{}, fmt.Errorf("the line is longer than the limit of %d KiB; %s", maxPinLine>>10, pinExample)
	}
	rankText, hostText, pathsText, ok := cutPin(line)
	if !ok {
		return Pin{}, fmt.Errorf("%.60q is cut short or mistyped; %s", strings.TrimSpace(line), pinExample)
	}
	rank, err := strconv.Atoi(rankText)
	if err != nil || rank < 0 {
		return Pin{}, fmt.Errorf("%.40q is not a rank; %s", rankText, pinExample)
	}
	hosts, err := hostlist.ParseOption(hostText)
	if err != nil {
		return Pin{}, err
	}
	if len(hosts) > 1 || hosts[0].Slots != 0 {
		return Pin{}, fmt.Errorf("%.40q is not one host; %s", hostText, pinExample)
	}
	pin := Pin{Rank: rank, Host: hosts[0].Host}
	for _, text := range splitPaths(pathsText) {
		path, err := p.parsePath(text)
		if err != nil {
			return Pin{}, err
		}
		pin.Paths = append(pin.Paths, path)
	}
	return pin, nil
}

// splitPaths cuts at each semicolon. It also cuts at a comma that a second socket follows, as in "0:0-1,1:0".
func splitPaths(text string) (paths []string) {
	for part := range strings.SplitSeq(text, ";") {
		path := ""
		for item := range strings.SplitSeq(part, ",") {
			if strings.Contains(path, ":") && strings.Contains(item, ":") {
				paths, path = append(paths, path), ""
			}
			path += "," + item
		}
		paths = append(paths, path)
	}
	for i := range paths {
		paths[i] = paths[i][1:]
	}
	return paths
}

// parsePath admits the letters of "S1:C2:H0", which only repeat what each step's position says.
func (p *rankfileParser) parsePath(text string) (path Path, err error) {
	steps := strings.Split(text, ":")
	if len(steps) > 3 {
		return nil, errors.New("a slot has more than socket:core:thread; part several with ';', as in slot=0:1;1:2")
	}
	if word := strings.ToUpper(strings.TrimSpace(text)); len(steps) == 1 && strings.HasPrefix(word, "S") {
		steps = append(steps, "*") // It names whole sockets.
	}
	letters := []string{"S", "C", "H"}
	if len(steps) == 1 {
		letters = letters[1:]
	}
	for i, word := range steps {
		word = strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(word)), letters[i])
		var step []int
		if strings.HasPrefix(word, "P") {
			return nil, errors.New("a P before a slot is an old way to ask for physical numbers; " +
				"leave it out, and give --mca rmaps_rank_file_physical 1")
		} else if word != "*" {
			if step, err = ParseCores(word); err != nil {
				return nil, err
			}
		}
		p.numbers += len(step)
		if p.numbers > maxNumbers {
			return nil, fmt.Errorf("the file names more than the limit of %d cores", maxNumbers)
		}
		path = append(path, step)
	}
	return path, nil
}
