package hostlist

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// What is accepted goes to ssh and to shells, and means the same when it is written out again.
func FuzzHosts(f *testing.F) {
	for _, text := range []string{
		"a:2,me@b.example:*,+n1", "[fd00::1]:4,fe80::1%eth0", "-oProxyCommand=x", ".",
		"a slots=2 max-slots = 4 # first\n/* b\n*/ c user=me port=22 // last\n",
	} {
		f.Add(text)
	}
	safe := regexp.MustCompile(`^([\w.:@+][\w.:@%-]*)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		inOption, errOption := ParseOption(text)
		inFile, errFile := ParseFile("hosts", text)
		if (errOption == nil) != (len(inOption) > 0) || (errFile == nil) != (len(inFile) > 0) {
			t.Fatalf("got %v, %v as an option, and %v, %v as a file", inOption, errOption, inFile, errFile)
		}
		for _, e := range slices.Concat(inOption, inFile) {
			goodNames := e.Key() != "" && safe.MatchString(e.Name) && safe.MatchString(e.User)
			goodCounts := AllCores <= e.Slots && e.Slots <= MaxSlots && (e.Max == 0 || e.Max >= e.Slots)
			if !goodNames || !goodCounts {
				t.Fatalf("accepted %+v", e)
			}
			if back, err := ParseFile("hosts", lineOf(e)); err != nil || back[0] != e {
				t.Fatalf("%+v came back as %+v, %v", e, back, err)
			}
		}
	})
}

func lineOf(e Entry) string {
	line := e.Name
	if e.Slots == AllCores {
		if isAddress(line) {
			line = "[" + line + "]"
		}
		line += ":*"
	}
	for key, value := range map[string]int{"slots": e.Slots, "max_slots": e.Max, "port": e.Port} {
		if value > 0 {
			line += fmt.Sprintf(" %s=%d", key, value)
		}
	}
	if e.User != "" {
		line += " user=" + e.User
	}
	return line
}

func FuzzSlurmRanges(f *testing.F) {
	for _, list := range []string{
		"login,rack[1-2]n[08-10,15]", "[9-11],n1,n2,n03", "n[1-0]", "n[0-9999][0-9999]",
		strings.Repeat("n[000000000000000001]", 15),
	} {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		names, err := Expand(list)
		if len(names) > MaxExpanded || err != nil && names != nil {
			t.Fatalf("got %d names, %v", len(names), err)
		}
		names = names[:min(len(names), 1000)]
		for _, name := range names {
			if name == "" || len(name) > maxNameLength || strings.ContainsAny(name, ",[]") {
				t.Fatalf("got the name %q", name)
			}
		}
		if back, err := Expand(Fold(names)); err != nil || !slices.Equal(back, names) {
			t.Fatalf("%q came back as %q, %v", names, back, err)
		}
	})
}
