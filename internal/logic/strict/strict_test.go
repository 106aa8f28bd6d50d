package strict

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func parse(t rapid.TB, text string) []jobinfo.Suppression {
	t.Helper()
	list, err := ParseSuppressions("accepted", text)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestSuppressionsMatch(t *testing.T) {
	place := evidence.Frame{Function: "ns::f(int, char*)", File: "/src/a+b.c", Line: 3, Module: "libhdf5.so.103"}
	for text, want := range map[string]bool{
		"leak library libhdf5":                 true,
		"LEAK Library libhdf5.so.103 # note":   true,
		"# leak library libhdf5":               false,
		"leak library libhdf":                  false,
		"type library libhdf*":                 false,
		"\n\t*  library\tlib*5\n":              true,
		"leak function ns::f(int,   char*)":    true,
		"leak function f":                      false,
		"type file *\nleak file a+b.c":         true,
		"leak file /src/*":                     true,
		"leak file aab.c\nleak function \xff*": false,
	} {
		if got := Accepts(parse(t, text), evidence.LeakError, place); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
	if Accepts(parse(t, "* function *"), evidence.LeakError, evidence.Frame{Module: "stripped"}) {
		t.Error("a function that is not known has matched")
	}
}

func TestPatternsMatchLikeRegularExpressions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab*]{1,6}`).Draw(t, "pattern")
		name := rapid.StringMatching(`[ab]{1,6}`).Draw(t, "name")
		want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(name)
		if got := matches(pattern, name); got != want {
			t.Fatalf("%q fits %q: got %t", name, pattern, got)
		}
	})
}

func TestOnlyKindsThatHangExcuseACall(t *testing.T) {
	for class, want := range map[string]bool{"buffering": true, "unreceived": true, "*": true, "leak": false} {
		list := parse(t, class+" function f")
		if MayExcuse(list) != want || Excuses(list, evidence.Frame{Function: "f"}) != want {
			t.Errorf("%s does not give %v", class, want)
		}
	}
}

func TestWrongSuppressionsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"\nleak libhdf5":        "accepted, line 2: it needs a kind of error, a field and a name",
		"leaks library libhdf5": `"leaks" is not a kind of error`,
		"leak lib libhdf5":      `"lib" is not a field`,
		strings.Repeat("leak file a\n", MaxSuppressions+1): "line 10001: the limits",
		"leak file " + strings.Repeat("a", maxPattern+1):   "the limits",
	} {
		if _, err := ParseSuppressions("accepted", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v", text, err)
		}
	}
}

func TestAnyNameCanBeSuppressedAsItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[!-"$-~é]{1,12}( [!-"$-~]{1,5})?`).Draw(t, "name")
		list := parse(t, "type function "+name)
		if !Accepts(list, evidence.TypeError, evidence.Frame{Function: name}) {
			t.Fatalf("%q does not match itself", name)
		}
	})
}

func leakAt(rank int, place evidence.Frame) evidence.Finding {
	side := evidence.Side{Ranks: idset.Of(rank), Call: "MPI_Comm_dup", Location: place, Tag: rank}
	return evidence.Finding{Reason: evidence.NeverFreed, Count: 2, Sides: []evidence.Side{side}}
}

func TestLikeFindingsAreMergedInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, second := evidence.Frame{File: "a.c", Line: 1}, evidence.Frame{File: "a.c", Line: 2}
		graver := leakAt(5, second)
		graver.Reason = evidence.BufferChanged
		findings := []evidence.Finding{
			leakAt(0, first), leakAt(1, first), leakAt(3, first), leakAt(1, second), graver,
			leakAt(0, evidence.Frame{File: "b.c"}), leakAt(1, evidence.Frame{File: "b.c"}),
			leakAt(0, evidence.Frame{File: "/usr/lib/python3/dist-packages/h5py/files.py"}),
		}
		merged := leakAt(0, first)
		merged.Count, merged.Sides[0].Ranks = 6, idset.Of(0, 1, 3)
		got, suppressed := Errors(rapid.Permutation(findings).Draw(t, "order"), parse(t, "leak file b.c"))
		if want := []evidence.Finding{graver, merged, leakAt(1, second)}; !reflect.DeepEqual(got, want) ||
			suppressed != 1 {
			t.Fatalf("got %+v, and %d suppressed", got, suppressed)
		}
	})
}
