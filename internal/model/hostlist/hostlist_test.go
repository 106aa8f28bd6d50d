package hostlist

import (
	"slices"
	"strings"
	"testing"
)

func entry(name string, slots, limit int) Entry { return Entry{Host{Name: name}, slots, limit} }

func TestParseOption(t *testing.T) {
	for text, want := range map[string][]Entry{
		"a":                    {entry("a", 0, 0)},
		"a:4,b,a":              {entry("a", 4, 0), entry("b", 0, 0), entry("a", 0, 0)},
		"a:2 , b:*,":           {entry("a", 2, 0), entry("b", AllCores, 0)},
		"fd00::1:4,[::1]:4":    {entry("fd00::1:4", 0, 0), entry("::1", 4, 0)},
		"[fe80::1%eth0]":       {entry("fe80::1%eth0", 0, 0)},
		"ann@lab@192.0.2.1:16": {{Host{Name: "192.0.2.1", User: "ann@lab"}, 16, 0}},
	} {
		if got, err := ParseOption(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for text, want := range map[string]string{
		"":           "names no host",
		" , ":        "names no host",
		"a:0":        `"0" is not a count`,
		"a:":         "is not a count",
		"a:16777217": "from 1 to 16777216",
		":4":         "not a host name",
		"a b":        "not a host name",
		"n[1-4]":     "not a host name",
		"$HOSTS":     "not a host name",
		"-n":         "not a host name",
		"@a":         "not a user name",
		"-l@a":       "not a user name",
	} {
		if _, err := ParseOption(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestKeyMergesOnlySpellings(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"w.1.x", "w.2.x", false},
		{"w", "w.1.x", false},
		{"192.0.2.1", "192.0.2.2", false},
		{"Node1.X", "node1.x", true},
		{"node1.x.", "node1.x", true},
	} {
		if same := (Host{Name: c.a}).Key() == (Host{Name: c.b}).Key(); same != c.same {
			t.Errorf("%s and %s: same is %v", c.a, c.b, same)
		}
	}
}

func TestTotal(t *testing.T) {
	bare, four, capped := entry("a", 0, 0), entry("a", 4, 0), entry("a", 2, 3)
	for _, c := range []struct {
		style        Style
		mentions     []Entry
		slots, limit int
	}{
		{File, []Entry{bare}, AllCores, 0},
		{Option, []Entry{bare}, 1, 0},
		{Hydra, []Entry{bare}, 1, 0},
		{File, []Entry{bare, bare}, 2, 0},
		{File, []Entry{four, bare}, 5, 0},
		{File, []Entry{capped, capped}, 4, 6},
		{File, []Entry{capped, four}, 6, 0},
		{Option, []Entry{four, entry("a", AllCores, 0)}, AllCores, 0},
	} {
		if slots, limit := c.style.Total(c.mentions); slots != c.slots || limit != c.limit {
			t.Errorf("%+v: got %d slots and a limit of %d", c, slots, limit)
		}
		if list := (List{Style: c.style, Entries: c.mentions}); c.slots == AllCores && !list.CountsCores() {
			t.Errorf("%+v: the list does not ask for a count of cores", c)
		}
	}
	if list := (List{Style: Hydra, Entries: []Entry{bare, four}}); list.CountsCores() {
		t.Error("a list of stated slots asks for a count of cores")
	}
}

func TestSelect(t *testing.T) {
	file := &List{
		Source:  "the file",
		Entries: []Entry{entry("a", 4, 6), entry("b", 0, 0), entry("c", 1, 0), entry("C", 1, 0)},
	}
	pick := func(text string) (*List, error) {
		entries, err := ParseOption(text)
		if err != nil {
			t.Fatal(err)
		}
		return file.Select(&List{Source: "--host", Style: Option, Entries: entries}, Host.Key)
	}
	for text, want := range map[string][]Entry{
		"c,a:2":   {entry("c", 1, 0), entry("a", 2, 6)},
		"A:9,c:9": {entry("a", 4, 6), entry("c", 2, 0)},
		"+n2,+N0": {entry("c", 1, 0), entry("a", 1, 6)},
		"a,b,a":   {entry("a", 2, 6), entry("b", 1, 0)},
		"a:*,b:*": {entry("a", 4, 6), entry("b", AllCores, 0)},
	} {
		if got, err := pick(text); err != nil || !slices.Equal(got.Entries, want) {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
	if _, err := pick("+n3"); err == nil || !strings.Contains(err.Error(), "--host names +n3") {
		t.Errorf("a host past the file's last: got %v", err)
	}
	_, err := pick("a,d")
	if err == nil || !strings.Contains(err.Error(), "--host names d, which is not in the file") {
		t.Errorf("a host outside the file: got %v", err)
	}
}
