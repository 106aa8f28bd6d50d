// Package hostlist parses the hosts that a user or a scheduler names, and their
// slots. A slot is room for one rank.
//
// ParseOption and ParseFile turn text in Open MPI's or Hydra's form into entries,
// one for each mention of a host. A List holds them with the Style that says how
// to count them. Select narrows one list by another. Expand and Fold convert
// between names and Slurm's ranges, such as "n[01-04]".
//
// The package touches nothing: the caller reads the files.
//
// It looks up no name, so it cannot tell that two different names are one
// machine. Host and user names become arguments of ssh, so the parsers admit only
// plain words. Expand does not check its names: pass them to ParseName.
package hostlist

import (
	"slices"
	"strconv"
	"strings"
)

// This file holds the types, and the counting of slots.

// MaxSlots is the largest count that one entry may state.
const MaxSlots = 1 << 24

// AllCores in Entry.Slots stands for "host:*", which is a slot for each core.
const AllCores = -1

// A Host says how to log in to a machine.
type Host struct {
	Name string
	User string // empty for ssh's default
	Port int    // 0 for ssh's default
}

// Key returns the name in lower case and without a final dot, for comparing names.
func (h Host) Key() string { return strings.ToLower(strings.TrimSuffix(h.Name, ".")) }

// Short returns the Key without its domain. An address is returned whole.
func (h Host) Short() string {
	if isAddress(h.Name) {
		return h.Key()
	}
	short, _, _ := strings.Cut(h.Key(), ".")
	return short
}

// Relative returns K if the name is "+nK", which means host K of the allocation, counted from 0.
func (h Host) Relative() (int, bool) {
	digits, ok := strings.CutPrefix(h.Key(), "+n")
	index, err := strconv.ParseUint(digits, 10, 31)
	return int(index), ok && err == nil
}

// An Entry is one mention of a host.
type Entry struct {
	Host
	Slots int // 0 where no count is given
	Max   int // a limit that holds even with oversubscription; 0 for none
}

// A Style says what a list's entries mean.
type Style int

const (
	// File gives a host that is named once, with no count, a slot for each core.
	File Style = iota
	// Option gives one slot for each mention with no count.
	Option
	// Hydra is like Option, but the list starts again when ranks are left.
	Hydra
)

// A List is the hosts from one source, in the order given.
type List struct {
	Source  string // for messages: "--host", "the host file hosts.txt"
	Style   Style
	Entries []Entry

	Narrowed bool // Select has left out some of its hosts' slots
	LeftOut  int  // the slots of the hosts that a selection has not picked
}

// Localhost returns the list of a job that names no host. Its Source is empty.
func Localhost() *List {
	return &List{Entries: []Entry{{Host: Host{Name: "localhost"}}}}
}

// CountsCores reports whether some host's slots depend on its hardware.
func (l *List) CountsCores() bool {
	return slices.ContainsFunc(l.Entries, func(e Entry) bool {
		return e.Slots == AllCores || e.Slots == 0 && l.Style == File
	})
}

// Total adds up the mentions of one host. slots is their sum, or AllCores if the
// host's hardware decides. limit is the sum of their limits, or 0 if any has none.
func (s Style) Total(mentions []Entry) (slots, limit int) {
	allCores := s == File && len(mentions) == 1 && mentions[0].Slots == 0
	unlimited := false
	for _, entry := range mentions {
		slots += max(entry.Slots, 1)
		limit += entry.Max
		allCores = allCores || entry.Slots == AllCores
		unlimited = unlimited || entry.Max == 0
	}
	if allCores {
		slots = AllCores
	}
	if unlimited {
		limit = 0
	}
	return slots, limit
}

// Group groups entries by their host's key, in the order of their first mention. If the list wraps, only consecutive
// mentions form a group, because Hydra gives a host another turn when it is named again after others.
func Group[K comparable](entries []Entry, wraps bool, key func(Host) K) (groups [][]Entry) {
	groupOf := map[K]int{}
	for _, entry := range entries {
		host := key(entry.Host)
		group, isSeen := groupOf[host]
		if !isSeen || wraps && group != len(groups)-1 {
			group, groups = len(groups), append(groups, nil)
			groupOf[host] = group
		}
		groups[group] = append(groups[group], entry)
	}
	return groups
}

// Turns returns an entry for each Group of the list, with the Total of its mentions.
func (l *List) Turns() (turns []Entry) {
	for _, mentions := range Group(l.Entries, l.Style == Hydra, Host.Key) {
		turn := Entry{Host: mentions[0].Host}
		turn.Slots, turn.Max = l.Style.Total(mentions)
		turns = append(turns, turn)
	}
	return turns
}
