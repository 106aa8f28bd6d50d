package hostlist

import (
	"fmt"
	"strconv"
	"strings"
)

// This file converts between host names and Slurm's lists with ranges.

// MaxExpanded is the largest number of names that a list with ranges may stand for.
const MaxExpanded = 1 << 20

// Expand returns the names of a list in Slurm's form, such as "login,rack[1-2]n[08-10,15]".
// It counts the names before it builds any, so that a mistyped range cannot use up the memory.
func Expand(list string) (names []string, err error) {
	var patterns []pattern
	count := 0
	for rest := list; rest != ""; {
		var p pattern
		p, rest = cutPattern(rest)
		if p == nil {
			return nil, fmt.Errorf("%.80q is not a list of hosts, such as node[01-04,7], "+
				"with at most %d letters in a name", list, maxNameLength)
		}
		count += p.count()
		if count > MaxExpanded {
			return nil, fmt.Errorf("%.80q has more than the limit of %d hosts", list, MaxExpanded)
		}
		patterns = append(patterns, p)
	}
	for _, p := range patterns {
		names = p.appendNames(names, nil)
	}
	return names, nil
}

// A pattern is one item of a list, such as "rack[1-2]n[08-10]". It stands for every
// combination of its pieces' numbers. The last piece has no numbers.
type pattern []piece

// A piece is some text and the bracket that follows it.
type piece struct {
	text  string
	spans []span
}

// A span is a range of numbers, each padded with zeros to width digits.
type span struct{ first, last, width int }

// cutPattern returns the first pattern of a list, and what follows its comma. The
// pattern is nil if it is malformed, or if one of its names would be too long.
func cutPattern(list string) (p pattern, rest string) {
	nameLength := 0
	for {
		end := strings.IndexAny(list, ",[]")
		if end < 0 {
			end = len(list)
		}
		next := piece{text: list[:end]}
		nameLength += end
		if nameLength > maxNameLength || nameLength == 0 && !strings.HasPrefix(list, "[") {
			return nil, ""
		}
		list = list[end:]
		if list == "" || list[0] == ',' {
			return append(p, next), strings.TrimPrefix(list, ",")
		}
		ranges, after, closed := strings.Cut(list[1:], "]")
		next.spans = parseSpans(ranges)
		if list[0] == ']' || !closed || next.spans == nil {
			return nil, ""
		}
		p = append(p, next)
		nameLength += next.maxDigits()
		list = after
	}
}

// maxDigits returns the length of the piece's longest number.
func (p piece) maxDigits() (digits int) {
	for _, s := range p.spans {
		digits = max(digits, s.width, len(strconv.Itoa(s.last)))
	}
	return digits
}

// parseSpans reads the inside of a bracket, such as "08-10,15". It returns nil if that is malformed.
func parseSpans(ranges string) (spans []span) {
	const maxWidth = 18
	for item := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 62)
		last, errLast := strconv.ParseUint(to, 10, 62)
		if errFirst != nil || errLast != nil || len(from) > maxWidth || last < first {
			return nil
		}
		spans = append(spans, span{int(first), int(last), len(from)})
	}
	return spans
}

// count returns the number of names. To avoid overflow, it returns at most MaxExpanded+1.
func (p pattern) count() int {
	count := 1
	for _, piece := range p {
		numbers := 0
		for _, s := range piece.spans {
			numbers = min(numbers+s.last-s.first+1, MaxExpanded+1)
		}
		count = min(count*max(1, numbers), MaxExpanded+1)
	}
	return count
}

// appendNames appends the pattern's names, each with stem in front.
func (p pattern) appendNames(names []string, stem []byte) []string {
	stem = append(stem, p[0].text...)
	if len(p) == 1 {
		return append(names, string(stem))
	}
	for _, s := range p[0].spans {
		for n := s.first; n <= s.last; n++ {
			names = p[1:].appendNames(names, fmt.Appendf(stem, "%0*d", s.width, n))
		}
	}
	return names
}

// Fold returns a list that Expand turns into names. It keeps their order, so it
// folds only neighbours whose final numbers are consecutive.
func Fold(names []string) string {
	var items []string
	for len(names) > 0 {
		stem := strings.TrimRight(names[0], "0123456789")
		run := consecutive(names, stem)
		if run == 1 {
			items = append(items, names[0])
		} else {
			items = append(items, fmt.Sprintf("%s[%s-%s]", stem, names[0][len(stem):], names[run-1][len(stem):]))
		}
		names = names[run:]
	}
	return strings.Join(items, ",")
}

// consecutive counts the leading names that are stem and a number which rises by one. It returns at least 1.
func consecutive(names []string, stem string) int {
	const maxWidth = 9
	digits := names[0][len(stem):]
	first, err := strconv.Atoi(digits)
	if err != nil || len(digits) > maxWidth {
		return 1
	}
	run := 1
	for run < len(names) && names[run] == fmt.Sprintf("%s%0*d", stem, len(digits), first+run) {
		run++
	}
	return run
}
