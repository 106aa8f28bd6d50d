package pmix

import (
	"slices"
	"strings"
)

// This file holds the version of a client's library, on which the form of some messages depends.

// A version is the major, minor and release numbers of OpenPMIx.
type version [3]int

// parseVersion reads text such as "4.2.9" or "3.1.5rc4". It stops at the first character that does not belong, and
// leaves the remaining numbers 0.
func parseVersion(text string) (v version) {
	const tooLarge = 1 << 20
	for i, field := range strings.SplitN(text, ".", len(v)) {
		for _, c := range field {
			if c < '0' || c > '9' || v[i] >= tooLarge {
				return v
			}
			v[i] = 10*v[i] + int(c-'0')
		}
	}
	return v
}

// atLeast reports whether v is the given version or a later one. Numbers that are left out count as 0.
func (v version) atLeast(numbers ...int) bool { return slices.Compare(v[:], numbers) >= 0 }
