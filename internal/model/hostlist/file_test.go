package hostlist

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParseFile(t *testing.T) {
	for text, want := range map[string][]Entry{
		"h":                                  {entry("h", 0, 0)},
		"h slots=4":                          {entry("h", 4, 0)},
		"h:4":                                {entry("h", 4, 0)},
		"\th\tSlots = 4 # four":              {entry("h", 4, 0)},
		"h\u00a0cpu=4 // four":               {entry("h", 4, 0)},
		"/* a\nb */ h/**/count=4":            {entry("h", 4, 0)},
		"h max-slots=4":                      {entry("h", 4, 4)},
		"h:2 max_slots=4":                    {entry("h", 2, 4)},
		"h\n\ng:2\nh slots=3\n":              {entry("h", 0, 0), entry("g", 2, 0), entry("h", 3, 0)},
		"w.1.x\nw.2.x":                       {entry("w.1.x", 0, 0), entry("w.2.x", 0, 0)},
		"fd00::1 slots=4\n[fd00::2]:4":       {entry("fd00::1", 4, 0), entry("fd00::2", 4, 0)},
		"ann@h:4\nh username=bob port=2222 ": {{Host{"h", "ann", 0}, 4, 0}, {Host{"h", "bob", 2222}, 0, 0}},
	} {
		if got, err := ParseFile("hosts", text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"h slots=four":           `"four" is not a count`,
		"h slots=0":              `"0" is not a count`,
		"h slots=":               "write its count as slots=4",
		"h 4":                    "write its count as slots=4",
		"h g":                    "put one host on a line",
		"h,g":                    "not a host name",
		"h slot=4":               `"slot" is not a setting of a host`,
		"h:4 slots=4":            "given twice",
		"h slots=4 max_slots=2":  "max_slots=2 is below slots=4",
		"h port=65536":           "not a port number",
		"h user=$USER":           "not a user name",
		"/* never\nclosed\nhere": "never ends",
	} {
		_, err := ParseFile("hosts.txt", "# the cluster\n\ngood\n"+line+"\nlast\n")
		if err == nil || !strings.HasPrefix(err.Error(), "hosts.txt:4: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want hosts.txt:4 and %q", line, err, want)
		}
	}
}

func TestFileWithNoHost(t *testing.T) {
	for _, text := range []string{"", "\n \n", "# h\n/* g */"} {
		_, err := ParseFile("hosts.txt", text)
		if err == nil || !strings.Contains(err.Error(), "hosts.txt names no host") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

// render writes a host's slots as one or more lines, each in a style of its own.
func render(t *rapid.T, host Host, slots int) (lines []string) {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "style") }
	for left := slots; left > 0; {
		count := rapid.IntRange(1, left).Draw(t, "count")
		left -= count
		name := host.Name
		gap := pick(" ", "\t", " \t ")
		setting := ""
		form := pick("slots", "colon", "bare")
		if strings.Contains(name, ":") && (form == "colon" || rapid.Bool().Draw(t, "brackets")) {
			name = "[" + name + "]"
		}
		switch {
		case form == "colon":
			name += fmt.Sprint(":", count)
		case form == "slots" || count > 1 || slots == 1: // a lone bare name would mean all cores
			setting = fmt.Sprint(gap, pick("slots=", "slots = ", "cpu="), count)
		}
		if host.User != "" && rapid.Bool().Draw(t, "at") {
			name = host.User + "@" + name
		} else if host.User != "" {
			setting += gap + "user=" + host.User
		}
		lines = append(lines, pick("", gap)+name+setting+pick("", gap, "#x:9", gap+"# slots=9", " // x", " /* x */"))
		if rapid.Bool().Draw(t, "filler") {
			lines = append(lines, pick("", gap, "# x slots=9"))
		}
	}
	return lines
}

func TestEveryStyleReadsAlike(t *testing.T) {
	names := rapid.OneOf(
		rapid.StringMatching(`[a-z][a-z0-9-]{0,5}(\.[12]\.x)?`),
		rapid.StringMatching(`192\.0\.2\.[1-9]`),
		rapid.StringMatching(`fd00::[1-9a-f]{1,4}`),
	)
	rapid.Check(t, func(t *rapid.T) {
		want := map[Host]int{}
		var lines []string
		for _, name := range rapid.SliceOfNDistinct(names, 1, 6, rapid.ID).Draw(t, "names") {
			host := Host{Name: name, User: rapid.SampledFrom([]string{"", "ann"}).Draw(t, "user")}
			want[host] = rapid.IntRange(1, 8).Draw(t, "slots")
			lines = append(lines, render(t, host, want[host])...)
		}
		lines = rapid.Permutation(lines).Draw(t, "lines")
		parse := func(lines []string) ([]Entry, error) {
			lastEnd := rapid.SampledFrom([]string{"", "\n"}).Draw(t, "last end")
			return ParseFile("hosts", strings.Join(lines, "\n")+lastEnd)
		}

		entries, err := parse(lines)
		if err != nil {
			t.Fatal(err)
		}
		mentions, got := map[Host][]Entry{}, map[Host]int{}
		for _, e := range entries {
			mentions[e.Host] = append(mentions[e.Host], e)
			got[e.Host], _ = File.Total(mentions[e.Host])
		}
		if !maps.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}

		bad := rapid.IntRange(0, len(lines)).Draw(t, "bad line")
		_, err = parse(slices.Insert(lines, bad, "h slots=x"))
		if err == nil || !strings.HasPrefix(err.Error(), fmt.Sprintf("hosts:%d: ", bad+1)) {
			t.Fatalf("line %d is bad, but got %v", bad+1, err)
		}
	})
}

// Names and users become arguments of the remote shell, so each must be one plain word.
func TestAnyTextGivesPlainWordsOrAReason(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"h", "4", "-", ":", "::", "@", "[", "]", "%", "=", " ", "\n", "/*", "*/", "/", "#", "*",
		" slots", " user", "$", "\x00",
	})
	rapid.Check(t, func(t *rapid.T) {
		entries, err := ParseFile("hosts.txt", strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "text"), ""))
		if err != nil && !strings.Contains(err.Error(), "hosts.txt") || err == nil && len(entries) == 0 {
			t.Fatalf("got %v, %v", entries, err)
		}
		for _, e := range entries {
			looksLikeAnOption := strings.HasPrefix(e.Name, "-") || strings.HasPrefix(e.User, "-")
			if e.Name == "" || looksLikeAnOption || strings.ContainsAny(e.Name+e.User, " \n$*[]#/\x00") {
				t.Fatalf("accepted %+v", e)
			}
		}
	})
}
