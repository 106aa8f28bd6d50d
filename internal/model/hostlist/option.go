package hostlist

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// This file parses hosts as options name them, and checks names and counts.

// maxNameLength is the limit that DNS sets.
const maxNameLength = 255

// ParseOption reads an option's value, such as "a:2,b".
func ParseOption(text string) ([]Entry, error) {
	var entries []Entry
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item == "" {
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
		name = name[:colon]
		entry.Slots = AllCores
		if count != "*" && count != "auto" {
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
		return entry, fmt.Errorf("%.80q is not a host name or address; "+
			"write node1, user@node1, node1:4 or [fd00::1]:4", word)
	}
	return entry, nil
}

// isAddress reports whether name is an IP address, with or without brackets.
func isAddress(name string) bool {
	if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
		name = name[1 : len(name)-1]
	}
	addr, err := netip.ParseAddr(name)
	return err == nil && (addr.Zone() == "" || isWord(addr.Zone(), "._-"))
}

// isName reports whether name is a plain host name. A leading dot is refused,
// because the host's Key or Short could then be empty.
func isName(name string) bool { return isWord(name, "._-") && name[0] != '.' }

// isWord reports whether word holds only ASCII letters, digits and the given marks,
// and does not start with "-". Neither ssh nor a shell can misread such a word.
func isWord(word, marks string) bool {
	isForbidden := func(r rune) bool {
		isAlphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !isAlphanumeric && !strings.ContainsRune(marks, r)
	}
	return word != "" && len(word) <= maxNameLength && word[0] != '-' && !strings.ContainsFunc(word, isForbidden)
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
