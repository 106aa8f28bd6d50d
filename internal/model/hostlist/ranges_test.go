package hostlist

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"":                     "",
		"a":                    "a",
		"a,b,a,":               "a b a",
		"n[1-3]":               "n1 n2 n3",
		"n[9-11,7]":            "n9 n10 n11 n7",
		"n[08-10,003]":         "n08 n09 n10 n003",
		"n[099-100]-ib.site":   "n099-ib.site n100-ib.site",
		"[1-2]":                "1 2",
		"login,r[1-2]n[0,5],z": "login r1n0 r1n5 r2n0 r2n5 z",
		"n[1-2][3-4]":          "n13 n14 n23 n24",
	} {
		if got, err := Expand(list); err != nil || !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q: got %q, %v; want %s", list, got, err, want)
		}
	}
}

// Some of these would take all memory if they were expanded before they were counted.
func TestExpandRefuses(t *testing.T) {
	for want, lists := range map[string][]string{
		"is not a list of hosts": {
			"n[", "n[1", "n[]", "n[a]", "n[1-]", "n[-1]", "n[+1]", "n[3-1]", "n[1,,2]", "n[1-2-3]", "n[[1]]",
			"n[ 1]", "a,,b", ",a", "n1]", "n[0-18446744073709551615]", "n[" + strings.Repeat("0", 999) + "1-9]",
			strings.Repeat("n", 256), "n" + strings.Repeat("[1]", 255),
		},
		"more than the limit of 1048576 hosts": {
			"n[0-1048576]", "n[1,1-1048576]", "n[0-999999999999999999]", "r[1-9999]n[1-9999]c[1-9999]",
			"n[1-1024][1-1025]",
		},
	} {
		for _, list := range lists {
			got, err := Expand(list)
			if got != nil || err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 200 {
				t.Errorf("%.80q: got %d names, %v; want %q", list, len(got), err, want)
			}
		}
	}
}

func TestFold(t *testing.T) {
	for names, want := range map[string]string{
		"":                 "",
		"n1":               "n1",
		"n1 n2 n3 n5":      "n[1-3],n5",
		"n9 n10":           "n[9-10]",
		"n08 n09 n10":      "n[08-10]",
		"n1 n02":           "n1,n02",
		"n2 n1 n1":         "n2,n1,n1",
		"a r1n1 r1n2 r2n3": "a,r1n[1-2],r2n3",
	} {
		if got := Fold(strings.Fields(names)); got != want {
			t.Errorf("%s: got %q, want %q", names, got, want)
		}
	}
}

func TestExpandUndoesFold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var names []string
		for range rapid.IntRange(0, 5).Draw(t, "runs") {
			stem := rapid.StringMatching(`([a-c][a-c0-9.-]{0,2})?`).Draw(t, "stem")
			suffix := rapid.SampledFrom([]string{"", "", "-ib"}).Draw(t, "suffix")
			first := rapid.SampledFrom([]int{0, 1, 8, 98, 999_999_998, 1 << 62}).Draw(t, "first")
			width := rapid.SampledFrom([]int{1, 2, 3, 9, 25}).Draw(t, "width")
			for i := range rapid.IntRange(1, 4).Draw(t, "length") {
				names = append(names, fmt.Sprintf("%s%0*d%s", stem, width, first+i, suffix))
			}
		}
		if back, err := Expand(Fold(names)); err != nil || !slices.Equal(back, names) {
			t.Fatalf("%q went as %q, and came back as %q, %v", names, Fold(names), back, err)
		}
	})
}

func TestExpandGivesNamesOrAnError(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"[", "]", ",", "-", "0", "7", "n", "[1-2]", "\xff", " "})
	rapid.Check(t, func(t *rapid.T) {
		list := strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "pieces"), "")
		names, err := Expand(list)
		if err != nil && names != nil || strings.ContainsAny(strings.Join(names, ""), "[,") {
			t.Fatalf("%q gives %q, %v", list, names, err)
		}
	})
}
