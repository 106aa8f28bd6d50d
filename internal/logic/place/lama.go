package place

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file parses LAMA's settings. lama_walk.go maps ranks by them.

// LAMA is the settings of Open MPI 1.8's Locality-Aware Mapping Algorithm, as the user wrote them.
type LAMA struct {
	Map      string // nested loops over levels, the fastest first, as in "csbnh"
	Bind     string // a count and a level, as in "2c"
	MPPR     string // the maximum processes per resource, as in "1:c,2:s"
	Ordering string // "n" to number ranks as they are mapped, or "s" for host by host
}

// lamaRules are LAMA's settings, parsed and with their defaults filled in.
type lamaRules struct {
	loops     []topo.Level // the fastest first
	binds     bool
	bind      topo.Level
	width     int              // in objects of the level bind
	limits    [topo.Levels]int // the maximum number of ranks on one object; 0 for no limit
	numbering Numbering
}

// lamaNames returns LAMA's name for each level.
func lamaNames() []string { return []string{"n", "N", "s", "L3", "L2", "L1", "c", "h"} }

func lamaLevel(name string) (topo.Level, bool) {
	level := slices.Index(lamaNames(), name)
	return topo.Level(level), level >= 0
}

// parse reads the settings. Those that are missing come from the other options in p.
func (l *LAMA) parse(p Policy) (*lamaRules, error) {
	if p.Mapping.Width > 1 || p.namesCPUs() {
		return nil, errors.New("LAMA takes no PE or list of cores; ask for wide ranks with rmaps_lama_bind, as in 2c")
	}
	r := &lamaRules{}
	err := errors.Join(
		r.parseMap(l.Map, p.Mapping),
		r.parseBind(l.Bind, p.Binding),
		r.parseLimits(l.MPPR),
		r.parseOrdering(l.Ordering, p),
	)
	if err != nil {
		return nil, err
	}
	for _, level := range []topo.Level{topo.Host, topo.Thread, r.bind} {
		if !slices.Contains(r.loops, level) {
			return nil, fmt.Errorf("LAMA's map must have n, h and the level that ranks are bound to, "+
				"and this one lacks %s; add it to rmaps_lama_map, as in csbnh", lamaNames()[level])
		}
	}
	return r, nil
}

// defaultLAMAMap returns the map that stands for a value of --map-by.
func defaultLAMAMap(m Mapping) string {
	if m.Pattern == ByNode {
		return "nbsch"
	}
	byLevel := [topo.Levels]string{
		topo.Host:   "csbnh",
		topo.NUMA:   "Nbnsch",
		topo.Socket: "sbnch",
		topo.L3:     "L3sNbnL2L1ch",
		topo.L2:     "L2sNbnL1ch",
		topo.L1:     "L1sNbnch",
		topo.Core:   "csbnh",
		topo.Thread: "hcsbn",
	}
	return byLevel[m.Level]
}

func (r *lamaRules) parseMap(text string, m Mapping) error {
	const board = "b" // It is accepted, but adds no loop.
	if m.Pattern.fixesCounts() {
		return errors.New("LAMA maps by slot, node or an object, and not by seq, ppr or a rankfile; " +
			"choose one of the two")
	}
	if text == "" {
		text = defaultLAMAMap(m)
	}
	seen := map[string]bool{}
	for rest := text; rest != ""; {
		name := rest[:1]
		if name == "L" && len(rest) > 1 {
			name = rest[:2]
		}
		rest = rest[len(name):]
		level, isLevel := lamaLevel(name)
		if seen[name] || !isLevel && name != board {
			return fmt.Errorf("in rmaps_lama_map %.40q, %q is repeated or unknown; the levels are n (host), "+
				"b (board), N (NUMA node), s (socket), L3, L2, L1, c (core) and h (hardware thread)", text, name)
		}
		seen[name] = true
		if isLevel {
			r.loops = append(r.loops, level)
		}
	}
	return nil
}

func (r *lamaRules) parseBind(text string, b Binding) error {
	if text == "" {
		r.binds = b.Level != topo.Host
		r.bind = b.Level
		r.width = 1
		return nil
	}
	name := strings.TrimLeft(text, "0123456789")
	digits := strings.TrimSuffix(text, name)
	width, _ := strconv.Atoi(digits)
	level, isLevel := lamaLevel(name)
	if !isLevel || width < 1 || len(digits) > 3 || level == topo.Host && width > 1 {
		return fmt.Errorf("rmaps_lama_bind %.40q is not a count of up to 3 digits and one level inside a host; "+
			"write 1c, 2s or 1L3", text)
	}
	r.binds = true
	r.bind = level
	r.width = width
	return nil
}

func (r *lamaRules) parseLimits(text string) error {
	for item := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' }) {
		count, name, _ := strings.Cut(item, ":")
		limit, err := hostlist.ParseCount(count)
		level, isLevel := lamaLevel(name)
		if err != nil || !isLevel || r.limits[level] != 0 {
			return fmt.Errorf("in rmaps_lama_mppr, %.40q is mistyped or repeats a level; "+
				"write a list such as 1:c,2:s", item)
		}
		r.limits[level] = limit
	}
	return nil
}

// parseOrdering looks only at the first letter, so "natural" and "sequential" work too.
func (r *lamaRules) parseOrdering(text string, p Policy) error {
	switch initial := strings.ToLower(text[:min(1, len(text))]); initial {
	case "n":
		r.numbering = AsPlaced
	case "s":
		r.numbering = HostByHost
	case "":
		r.numbering = AsPlaced
		ranking := p.Ranking.Numbering
		if ranking == HostByHost || ranking == Unranked && p.Mapping.Pattern != ByNode {
			r.numbering = HostByHost
		}
	default:
		return fmt.Errorf("rmaps_lama_ordering %.40q is not known; write n (as placed) or s (host by host)", text)
	}
	return nil
}
