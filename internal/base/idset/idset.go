// Package idset holds sets of ranks and CPUs, and their range strings such as "0-3,8".
//
// A set is stored as ranges, so its cost depends on the number of gaps and not on
// the number of members: a million consecutive ranks take two integers. Ids are
// never negative. The package touches nothing.
package idset

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// MaxID is the largest member that Parse accepts.
const MaxID = 1<<31 - 2

// A Span is the ids from Lo to Hi, both included.
type Span struct{ Lo, Hi int }

// A Set is a list of spans in rising order, with a gap between each two. Equal
// sets therefore have equal spans, and slices.Equal compares them. The empty set
// is nil. Only UnmarshalText changes its receiver, so sets may be shared.
type Set []Span

// Range returns the ids from lo to hi, both included.
func Range(lo, hi int) Set {
	if hi < lo {
		return nil
	}
	return Set{{lo, hi}}
}

// Of returns the set of ids, which may repeat and come in any order.
func Of(ids ...int) Set {
	spans := make([]Span, len(ids))
	for i, id := range ids {
		spans[i] = Span{id, id}
	}
	return normalize(spans)
}

// normalize sorts spans, and merges those that overlap or adjoin. It reuses their memory.
func normalize(spans []Span) Set {
	if len(spans) == 0 {
		return nil
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Lo, b.Lo) })
	set := spans[:1]
	for _, span := range spans[1:] {
		if last := &set[len(set)-1]; span.Lo <= last.Hi+1 {
			last.Hi = max(last.Hi, span.Hi)
		} else {
			set = append(set, span)
		}
	}
	return slices.Clip(set)
}

// Parse reads a range string. Blank text is the empty set.
func Parse(text string) (Set, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var spans []Span
	for part := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(part, "-")
		if !isRange {
			last = first
		}
		lo, errLo := strconv.ParseUint(strings.TrimSpace(first), 10, 32)
		hi, errHi := strconv.ParseUint(strings.TrimSpace(last), 10, 32)
		if errLo != nil || errHi != nil || hi < lo || hi > MaxID {
			return nil, fmt.Errorf("%.40q is not a number or a rising range; write a list such as 0-3,8", part)
		}
		spans = append(spans, Span{int(lo), int(hi)})
	}
	return normalize(spans), nil
}

// String returns the range string.
func (s Set) String() string { return string(s.Append(nil)) }

// MarshalText returns the range string.
func (s Set) MarshalText() ([]byte, error) { return s.Append(nil), nil }

// UnmarshalText reads a range string.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}

// Append adds the range string to text.
func (s Set) Append(text []byte) []byte {
	for i, span := range s {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(span.Lo), 10)
		if span.Hi > span.Lo {
			text = strconv.AppendInt(append(text, '-'), int64(span.Hi), 10)
		}
	}
	return text
}

// Len counts the members.
func (s Set) Len() int {
	n := 0
	for _, span := range s {
		n += span.Hi - span.Lo + 1
	}
	return n
}

// Has reports whether id is a member.
func (s Set) Has(id int) bool {
	i, _ := slices.BinarySearchFunc(s, id, func(span Span, id int) int { return cmp.Compare(span.Hi, id) })
	return i < len(s) && s[i].Lo <= id
}

// All yields the members in rising order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, span := range s {
			for id := span.Lo; id <= span.Hi; id++ {
				if !yield(id) {
					return
				}
			}
		}
	}
}

// Union returns the ids that are in either set.
func (s Set) Union(other Set) Set {
	return normalize(slices.Concat(s, other))
}

// Intersect returns the ids that are in both sets.
func (s Set) Intersect(other Set) Set {
	var both Set
	for len(s) > 0 && len(other) > 0 {
		if lo, hi := max(s[0].Lo, other[0].Lo), min(s[0].Hi, other[0].Hi); lo <= hi {
			both = append(both, Span{lo, hi})
		}
		if s[0].Hi < other[0].Hi {
			s = s[1:]
		} else {
			other = other[1:]
		}
	}
	return both
}

// Without returns the ids that are not in other.
func (s Set) Without(other Set) Set {
	var complement Set
	next := 0
	for _, span := range other {
		complement = append(complement, Range(next, span.Lo-1)...)
		next = span.Hi + 1
	}
	complement = append(complement, Range(next, MaxID)...)
	return s.Intersect(complement)
}

// A Builder collects ids, and sets of them, in any order. It sorts only once, so
// it is faster than a Union for each. The zero value is ready to use.
type Builder struct{ spans []Span }

// Add adds one id.
func (b *Builder) Add(id int) {
	if n := len(b.spans); n > 0 && b.spans[n-1].Hi+1 == id {
		b.spans[n-1].Hi = id
	} else {
		b.spans = append(b.spans, Span{id, id})
	}
}

// AddSet adds all of s.
func (b *Builder) AddSet(s Set) { b.spans = append(b.spans, s...) }

// Set returns what has been collected.
func (b *Builder) Set() Set { return normalize(slices.Clone(b.spans)) }
