package words

import "strings"

// This file finds the name that a user probably meant to type.

// Nearest returns the choice that takes the fewest edits to reach from word,
// the earliest among equals.
func Nearest(word string, choices []string) string {
	const maxLength = 64 // This bounds the work. No real name is as long.
	word = strings.ToLower(word[:min(len(word), maxLength)])
	best, minDistance := "", 0
	for _, choice := range choices {
		if d := distance(word, strings.ToLower(choice)); best == "" || d < minDistance {
			best, minDistance = choice, d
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
