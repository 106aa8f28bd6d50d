// Package hostlist reads the hosts that a user names, in Open MPI's and Hydra's forms.
package hostlist

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// MaxSlots is the most slots that one entry may state.
const MaxSlots = 1 << 24

// AllCores in Entry.Slots stands for "host:*".
const AllCores = -1

// A Host says how to log in to a machine.
type Host struct {
	Name string
	User string // empty for ssh's default
	Port int    // 0 for ssh's default
}

// Key is the same for two spellings of one name.
func (h Host) Key() string { return strings.ToLower(strings.TrimSuffix(h.Name, ".")) }

// Short returns the Key less its domain.
func (h Host) Short() string {
	if isAddress(h.Name) {
		return h.Key()
	}
	short, _, _ := strings.Cut(h.Key(), ".")
	return short
}

// Relative reports whether the name is "+nK", the Kth host of the allocation from 0.
func (h Host) Relative() (int, bool) {
	digits, ok := strings.CutPrefix(h.Key(), "+n")
	index, err := strconv.ParseUint(digits, 10, 31)
	return int(index), ok && err == nil
}

// An Entry is one mention of a host.
type Entry struct {
	Host
	Slots int // 0 where no count is given
	Max   int // a limit that even oversubscription keeps; 0 for none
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
	return slices.ContainsFunc(l.Entries, func(e Entry) bool { return e.Slots == AllCores || e.Slots == 0 && l.Style == File })
}

// ParseOption reads an option's value, such as "a:2,b".
func ParseOption(text string) ([]Entry, error) {
	var entries []Entry
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		entry, err := parseHost(item)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("%q names no host; write a list such as node1:4,node2:4", text)
	}
	return entries, nil
}

// ParseName reads a name that stands alone, as schedulers give them.
func ParseName(name string) (Host, error) {
	if !isName(name) && !isAddress(name) {
		return Host{}, fmt.Errorf("%.80q is not a host name", name)
	}
	return Host{Name: name}, nil
}

// parseHost reads "[user@]host[:count]". An IPv6 address takes a count only
// when it stands in brackets.
func parseHost(word string) (Entry, error) {
	var entry Entry
	name := word
	if at := strings.LastIndexByte(name, '@'); at >= 0 {
		entry.User, name = name[:at], name[at+1:]
		if err := checkUser(entry.User); err != nil {
			return entry, err
		}
	}
	if colon := strings.LastIndexByte(name, ':'); colon >= 0 && !isAddress(name) {
		count := name[colon+1:]
		name, entry.Slots = name[:colon], AllCores
		if count != "*" {
			var err error
			if entry.Slots, err = ParseCount(count); err != nil {
				return entry, fmt.Errorf("in %.80q, %w", word, err)
			}
		}
	}
	switch _, relative := (Host{Name: name}).Relative(); {
	case isAddress(name):
		entry.Name = strings.Trim(name, "[]")
	case relative || isName(name):
		entry.Name = name
	default:
		return entry, fmt.Errorf("%.80q is not a host name or address; write node1, user@node1, node1:4 or [fd00::1]:4", word)
	}
	return entry, nil
}

func isAddress(name string) bool {
	if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
		name = name[1 : len(name)-1]
	}
	addr, err := netip.ParseAddr(name)
	return err == nil && (addr.Zone() == "" || isWord(addr.Zone(), "._-"))
}

// isName refuses a dot in front, with which a host's Key or Short would be empty.
func isName(name string) bool { return isWord(name, "._-") && name[0] != '.' }

// isWord admits only what ssh cannot take for an option, nor a shell for code.
func isWord(word, marks string) bool {
	return word != "" && len(word) <= longestName && word[0] != '-' && !strings.ContainsFunc(word, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(marks, r)
	})
}

func checkUser(user string) error {
	if !isWord(user, "._-@") {
		return fmt.Errorf("%.80q is not a user name", user)
	}
	return nil
}

// ParseCount reads a number of slots.
func ParseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > MaxSlots {
		return 0, fmt.Errorf("%.40q is not a count; write a whole number from 1 to %d", text, MaxSlots)
	}
	return n, nil
}

// Select narrows l to the hosts of picks, in the order of picks, each with the
// slots that picks asks for or those that l has, if they are fewer. key must be
// the same for names of one host.
func (l *List) Select(picks *List, key func(Host) string) (*List, error) {
	offered := map[string][]Entry{}
	var keys []string
	for _, entry := range l.Entries {
		k := key(entry.Host)
		if offered[k] == nil {
			keys = append(keys, k)
		}
		offered[k] = append(offered[k], entry)
	}
	wanted := map[string][]Entry{}
	var order []string
	for _, pick := range picks.Entries {
		var k string
		if index, relative := pick.Relative(); !relative {
			k = key(pick.Host)
		} else if index < len(keys) {
			k = keys[index]
		}
		if offered[k] == nil {
			return nil, fmt.Errorf("%s names %s, which is not in %s; name only hosts from there", picks.Source, pick.Name, l.Source)
		}
		if wanted[k] == nil {
			order = append(order, k)
		}
		wanted[k] = append(wanted[k], pick)
	}
	chosen := &List{Source: picks.Source + " within " + l.Source}
	for _, k := range order {
		entry := offered[k][0]
		entry.Slots, entry.Max = l.Style.Total(offered[k])
		if want, _ := picks.Style.Total(wanted[k]); want != AllCores && (entry.Slots == AllCores || want < entry.Slots) {
			chosen.Narrowed = chosen.Narrowed || entry.Slots != AllCores
			entry.Slots = want
		}
		chosen.Entries = append(chosen.Entries, entry)
	}
	for _, k := range keys {
		if slots, _ := l.Style.Total(offered[k]); wanted[k] == nil && slots != AllCores {
			chosen.LeftOut += slots
		}
	}
	return chosen, nil
}

// Total adds up the mentions of one host. slots may be AllCores, and limit is
// 0 unless every mention states one.
func (s Style) Total(mentions []Entry) (slots, limit int) {
	for _, entry := range mentions {
		slots += max(entry.Slots, 1)
		limit += entry.Max
	}
	if slices.ContainsFunc(mentions, func(e Entry) bool { return e.Max == 0 }) {
		limit = 0
	}
	if s == File && len(mentions) == 1 && mentions[0].Slots == 0 ||
		slices.ContainsFunc(mentions, func(e Entry) bool { return e.Slots == AllCores }) {
		slots = AllCores
	}
	return slots, limit
}
