// Package words holds the turns of phrase that rankrun's messages share.
package words

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rankrun/rankrun/internal/base/idset"
)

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

// About returns a time as one would say it: "0.3 s", "12 s", "7 min" or "3 h".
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
	for shift := 0; ; shift += 10 {
		if n>>shift < 10000 || shift == 30 {
			return Bytes(n >> shift << shift)
		}
	}
}

// HasPrefix reports whether text starts with any of prefixes.
func HasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// Plural picks the form of a word that goes with n.
func Plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// Capital makes text the start of a sentence, if it starts with a plain word.
func Capital(text string) string {
	if word, _, _ := strings.Cut(text, " "); word == "" || word == "rankrun" || word == "ptrace" || strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// Wrap breaks text into lines of at most width, where its words allow.
func Wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// Ranks returns "rank 3" or "ranks 0-2,5".
func Ranks(ranks idset.Set) string { return Numbered("rank", ranks) }

// Numbered returns "core 3" or "cores 0-2,5", cut short where the list is long.
func Numbered(noun string, numbers idset.Set) string {
	const most = 12
	switch {
	case numbers.Len() == 1:
		return noun + " " + numbers.String()
	case len(numbers) > most:
		return noun + "s " + numbers[:most].String() + " and " + strconv.Itoa(numbers[most:].Len()) + " more"
	}
	return noun + "s " + numbers.String()
}

// List returns "a, b and c", cut short where the list is long.
func List(items []string) string {
	const most = 5
	switch n := len(items); {
	case n < 2:
		return strings.Join(items, "")
	case n > most:
		return strings.Join(items[:most-1], ", ") + " and " + strconv.Itoa(n-most+1) + " more"
	default:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
}

// Printable spells out the characters that a terminal would obey and not
// show. Newlines and tabs stay.
func Printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// Message returns text as rankrun prints it: named, printable, with further
// lines indented and the last one ended.
func Message(text string) string {
	return "rankrun: " + strings.ReplaceAll(Printable(text), "\n", "\n  ") + "\n"
}

// Nearest returns the choice that takes the fewest edits to reach from word,
// the earliest among equals.
func Nearest(word string, choices []string) string {
	const longest = 64 // no name is near a word of this length
	word = strings.ToLower(word[:min(len(word), longest)])
	best, least := "", 0
	for _, choice := range choices {
		if d := distance(word, strings.ToLower(choice)); best == "" || d < least {
			best, least = choice, d
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps of neighbours
// that turn a into b.
func distance(a, b string) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			switch {
			case i == 0 || j == 0:
				cost[i][j] = i + j
			case a[i-1] == b[j-1]:
				cost[i][j] = cost[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				cost[i][j] = 1 + min(cost[i-2][j-2], cost[i-1][j], cost[i][j-1])
			default:
				cost[i][j] = 1 + min(cost[i-1][j-1], cost[i-1][j], cost[i][j-1])
			}
		}
	}
	return cost[len(a)][len(b)]
}
