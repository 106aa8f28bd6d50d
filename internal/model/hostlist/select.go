package hostlist

import "fmt"

// This file narrows one list by another, as --host does to a host file or an allocation.

// mentions holds entries, grouped by host.
type mentions struct {
	keys  []string // in the order of their first mention
	byKey map[string][]Entry
}

func (m *mentions) add(key string, entry Entry) {
	if m.byKey[key] == nil {
		m.keys = append(m.keys, key)
	}
	m.byKey[key] = append(m.byKey[key], entry)
}

// Select narrows l to the hosts of picks, in the order of picks. Each host gets the
// slots that picks asks for, but no more than it has in l. key must return the same
// for all names of one host.
func (l *List) Select(picks *List, key func(Host) string) (*List, error) {
	offered := mentions{byKey: map[string][]Entry{}}
	for _, entry := range l.Entries {
		offered.add(key(entry.Host), entry)
	}
	wanted := mentions{byKey: map[string][]Entry{}}
	for _, pick := range picks.Entries {
		var k string
		if index, relative := pick.Relative(); !relative {
			k = key(pick.Host)
		} else if index < len(offered.keys) {
			k = offered.keys[index]
		}
		if offered.byKey[k] == nil {
			return nil, fmt.Errorf("%s names %s, which is not in %s; name only hosts from there",
				picks.Source, pick.Name, l.Source)
		}
		wanted.add(k, pick)
	}

	chosen := &List{Source: picks.Source + " within " + l.Source}
	for _, k := range wanted.keys {
		entry := offered.byKey[k][0]
		entry.Slots, entry.Max = l.Style.Total(offered.byKey[k])
		want, _ := picks.Style.Total(wanted.byKey[k])
		switch {
		case want == AllCores:
		case entry.Slots == AllCores:
			entry.Slots = want
		case want < entry.Slots:
			entry.Slots = want
			chosen.Narrowed = true
		}
		chosen.Entries = append(chosen.Entries, entry)
	}
	for _, k := range offered.keys {
		if slots, _ := l.Style.Total(offered.byKey[k]); wanted.byKey[k] == nil && slots != AllCores {
			chosen.LeftOut += slots
		}
	}
	return chosen, nil
}
