package words

import (
	"slices"
	"strings"
)

// This file finds the name that a user probably meant to type.

// Mistyped returns the choice that takes the fewest edits to reach from word, the earliest among equals. It returns ""
// if that takes more edits than a typing slip makes in a word of this length.
func Mistyped(word string, choices []string) string {
	const maxLength = 64 // This bounds the work. No real name is as long.
	const minLength, longLength = 3, 8
	word = strings.ToLower(word[:min(len(word), maxLength)])
	best, tooFar := "", 1
	if len(word) >= longLength {
		tooFar = 3
	} else if len(word) >= minLength {
		tooFar = 2
	}
	for _, choice := range choices {
		if d := distance(word, strings.ToLower(choice)); d < tooFar {
			best, tooFar = choice, d
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps of neighbours
// that turn a into b. cost[i][j] is the distance from a[:i] to b[:j].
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

// Expand returns the only one of some choices that begins with an abbreviation, or else the abbreviation. The choices
// are in lower case and separated by spaces, and the result is in lower case too.
func Expand(abbreviation, choices string) string {
	word := strings.ToLower(abbreviation)
	found := slices.DeleteFunc(strings.Fields(choices), func(choice string) bool {
		return !strings.HasPrefix(choice, word)
	})
	if len(found) == 1 {
		return found[0]
	}
	return word
}
