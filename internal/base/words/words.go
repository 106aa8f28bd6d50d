// Package words formats the text that rankrun's messages have in common: counts,
// durations, sizes and lists (words.go), safe and wrapped lines (text.go), and
// suggestions for mistyped names (nearest.go).
//
// The package touches nothing. It writes English only, and forms a plural by
// adding "s"; use Plural for any other.
package words

import (
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file formats numbers and lists as phrases.

// Count returns "1 core" or "2 cores".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Duration returns "90 s", "5 min" or "2 h", whichever is exact.
func Duration(d time.Duration) string {
	switch {
	case d >= 2*time.Hour && d%time.Hour == 0:
		return strconv.Itoa(int(d.Hours())) + " h"
	case d >= 2*time.Minute && d%time.Minute == 0:
		return strconv.Itoa(int(d.Minutes())) + " min"
	}
	return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + " s"
}

// About returns an approximate duration: "0.3 s", "12 s", "7 min" or "3 h".
func About(d time.Duration) string {
	for _, unit := range []time.Duration{time.Hour, time.Minute, time.Second} {
		if d >= 2*unit {
			return Duration(d.Truncate(unit))
		}
	}
	return Duration(d.Round(100 * time.Millisecond))
}

// Bytes returns "176 bytes", or "4 MiB" where that is exact.
func Bytes(n int64) string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if size := int64(1) << (30 - 10*i); n > 0 && n%size == 0 {
			return strconv.FormatInt(n/size, 10) + " " + unit
		}
	}
	return Count(int(n), "byte")
}

// Size returns an amount of memory, rounded down to four digits at most.
func Size(n int64) string {
	const gibShift = 30
	shift := 0
	for n>>shift >= 10000 && shift < gibShift {
		shift += 10
	}
	return Bytes(n >> shift << shift)
}

// Plural picks the form of a word that goes with n.
func Plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// Ranks returns "rank 3" or "ranks 0-2,5".
func Ranks(ranks idset.Set) string { return Numbered("rank", ranks) }

// Numbered returns "core 3" or "cores 0-2,5", cut short where the list is long.
func Numbered(noun string, numbers idset.Set) string {
	const maxSpans = 12
	switch {
	case numbers.Len() == 1:
		return noun + " " + numbers.String()
	case len(numbers) > maxSpans:
		return noun + "s " + numbers[:maxSpans].String() + " and " + strconv.Itoa(numbers[maxSpans:].Len()) + " more"
	}
	return noun + "s " + numbers.String()
}

// List returns "a, b and c", cut short where the list is long.
func List(items []string) string {
	const maxItems = 5
	switch n := len(items); {
	case n < 2:
		return strings.Join(items, "")
	case n > maxItems:
		return strings.Join(items[:maxItems-1], ", ") + " and " + strconv.Itoa(n-maxItems+1) + " more"
	default:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
}

// Unanswering describes hung paths, in a phrase such as "/a and /b, which do not answer".
func Unanswering(paths []string) string {
	return List(paths) + ", which " + Plural(len(paths), "does", "do") + " not answer"
}

// Percent returns a share such as 0.384 as "38%".
func Percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 0, 64) + "%" }
