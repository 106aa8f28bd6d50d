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

// LAMA is the settings of Open MPI 1.8's Locality-Aware Mapping Algorithm, as they were written.
type LAMA struct{ Map, Bind, MPPR, Ordering string }

// A nest is LAMA's settings, read.
type nest struct {
	loops     []topo.Level // the fastest first
	bound     bool
	bind      topo.Level
	width     int
	limits    [topo.Levels]int
	numbering Numbering
}

func lamaLetters() []string { return []string{"n", "N", "s", "L3", "L2", "L1", "c", "h"} } // by level

const lamaLevels = "the levels are n (host), b (board), N (NUMA node), s (socket), L3, L2, L1, c (core) and h (hardware thread)"

// complete reads the settings. Those that are missing come from the other options.
func (l *LAMA) complete(p Policy) (n nest, err error) {
	if p.Mapping.Width > 1 || p.Mapping.List != nil || p.Binding.Sets != nil {
		return n, errors.New("LAMA takes no PE or list of cores; ask for wide ranks with rmaps_lama_bind, as in 2c")
	}
	if err := errors.Join(n.readMap(l.Map, p.Mapping), n.readBind(l.Bind, p.Binding), n.readLimits(l.MPPR), n.readOrdering(l.Ordering, p)); err != nil {
		return n, err
	}
	for _, level := range []topo.Level{topo.Host, topo.Thread, n.bind} {
		if !slices.Contains(n.loops, level) {
			return n, fmt.Errorf("LAMA's map must have n, h and the level that ranks are bound to, and this one lacks %s; add it to rmaps_lama_map, as in csbnh", lamaLetters()[level])
		}
	}
	return n, nil
}

func (n *nest) readMap(text string, m Mapping) error {
	switch {
	case m.Pattern > ByObject:
		return errors.New("LAMA maps by slot, node or an object, and not by seq, ppr or a rankfile; choose one of the two")
	case text != "":
	case m.Pattern == ByNode:
		text = "nbsch"
	default:
		text = [topo.Levels]string{"csbnh", "Nbnsch", "sbnch", "L3sNbnL2L1ch", "L2sNbnL1ch", "L1sNbnch", "csbnh", "hcsbn"}[m.Level]
	}
	seen := map[string]bool{}
	for rest := text; rest != ""; {
		letter := rest[:1]
		if letter == "L" && len(rest) > 1 {
			letter = rest[:2]
		}
		level := slices.Index(lamaLetters(), letter)
		if seen[letter] || level < 0 && letter != "b" {
			return fmt.Errorf("in rmaps_lama_map %.40q, %q is repeated or unknown; %s", text, letter, lamaLevels)
		}
		if seen[letter], rest = true, rest[len(letter):]; level >= 0 {
			n.loops = append(n.loops, topo.Level(level))
		}
	}
	return nil
}

func (n *nest) readBind(text string, b Binding) error {
	if text == "" {
		n.bound, n.bind, n.width = b.Level != topo.Host, b.Level, 1
		return nil
	}
	letter := strings.TrimLeft(text, "0123456789")
	digits := text[:len(text)-len(letter)]
	n.width, _ = strconv.Atoi(digits)
	level := slices.Index(lamaLetters(), letter)
	if level < 0 || n.width < 1 || len(digits) > 3 || topo.Level(level) == topo.Host && n.width > 1 {
		return fmt.Errorf("rmaps_lama_bind %.40q is not a count of up to 3 digits and one level inside a host; write 1c, 2s or 1L3", text)
	}
	n.bound, n.bind = true, topo.Level(level)
	return nil
}

func (n *nest) readLimits(text string) error {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		number, letter, _ := strings.Cut(item, ":")
		limit, err := hostlist.ParseCount(number)
		level := slices.Index(lamaLetters(), letter)
		if err != nil || level < 0 || n.limits[level] != 0 {
			return fmt.Errorf("in rmaps_lama_mppr, %.40q is mistyped or repeats a level; write a list such as 1:c,2:s", item)
		}
		n.limits[level] = limit
	}
	return nil
}

func (n *nest) readOrdering(text string, p Policy) error {
	switch ranking := p.Ranking.Numbering; strings.ToLower(text[:min(1, len(text))]) {
	case "n":
		n.numbering = AsPlaced
	case "s":
		n.numbering = HostByHost
	case "":
		if n.numbering = AsPlaced; ranking == HostByHost || ranking == Unranked && p.Mapping.Pattern != ByNode {
			n.numbering = HostByHost
		}
	default:
		return fmt.Errorf("rmaps_lama_ordering %.40q is not known; write n (as placed) or s (host by host)", text)
	}
	return nil
}
