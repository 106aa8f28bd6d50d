package hostlist

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxExpanded is the most names that a list with ranges may stand for.
const MaxExpanded = 1 << 20

// Expand returns the names of a list in Slurm's form, such as "login,rack[1-2]n[08-10,15]".
func Expand(list string) (names []string, err error) {
	var patterns []pattern
	count := 0
	for rest := list; rest != ""; {
		var p pattern
		if p, rest = cutPattern(rest); p == nil {
			return nil, fmt.Errorf("%.80q is not a list of hosts, such as node[01-04,7], with at most %d letters in a name", list, longestName)
		}
		if count += p.count(); count > MaxExpanded {
			return nil, fmt.Errorf("%.80q has more than the limit of %d hosts", list, MaxExpanded)
		}
		patterns = append(patterns, p)
	}
	for _, p := range patterns {
		names = p.appendNames(names, nil)
	}
	return names, nil
}

const longestName = 255

// A pattern is one item of a list: pieces of text, each followed by any of some numbers.
type pattern []piece

type piece struct {
	text  string
	spans []span
}

type span struct{ first, last, width int }

// cutPattern returns nil if the list does not begin with one.
func cutPattern(list string) (p pattern, rest string) {
	for length := 0; ; {
		end := strings.IndexAny(list, ",[]")
		if end < 0 {
			end = len(list)
		}
		next := piece{text: list[:end]}
		if length += end; length > longestName || length == 0 && !strings.HasPrefix(list, "[") {
			return nil, ""
		}
		if list = list[end:]; list == "" || list[0] == ',' {
			return append(p, next), strings.TrimPrefix(list, ",")
		}
		ranges, after, closed := strings.Cut(list[1:], "]")
		if next.spans = parseSpans(ranges); list[0] == ']' || !closed || next.spans == nil {
			return nil, ""
		}
		p, list, length = append(p, next), after, length+next.digits()
	}
}

// digits returns the length of the piece's longest number.
func (p piece) digits() (most int) {
	for _, s := range p.spans {
		most = max(most, s.width, len(strconv.Itoa(s.last)))
	}
	return most
}

func parseSpans(ranges string) (spans []span) {
	const widest = 18
	for item := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 62)
		last, errLast := strconv.ParseUint(to, 10, 62)
		if errFirst != nil || errLast != nil || len(from) > widest || last < first {
			return nil
		}
		spans = append(spans, span{int(first), int(last), len(from)})
	}
	return spans
}

// count stops just past the limit.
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

func (p pattern) appendNames(names []string, stem []byte) []string {
	if stem = append(stem, p[0].text...); len(p) == 1 {
		return append(names, string(stem))
	}
	for _, s := range p[0].spans {
		for n := s.first; n <= s.last; n++ {
			names = p[1:].appendNames(names, fmt.Appendf(stem, "%0*d", s.width, n))
		}
	}
	return names
}

// Fold returns a list that Expand turns into names.
func Fold(names []string) string {
	const widest = 9
	var items []string
	for len(names) > 0 {
		stem := strings.TrimRight(names[0], "0123456789")
		digits, run := names[0][len(stem):], 1
		first, err := strconv.Atoi(digits)
		for err == nil && len(digits) <= widest && run < len(names) && names[run] == fmt.Sprintf("%s%0*d", stem, len(digits), first+run) {
			run++
		}
		if run == 1 {
			items = append(items, names[0])
		} else {
			items = append(items, fmt.Sprintf("%s[%s-%s]", stem, digits, names[run-1][len(stem):]))
		}
		names = names[run:]
	}
	return strings.Join(items, ",")
}
