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
	const longest = 255
	stems := []string{""}
	for rest := list; rest != ""; {
		parts, end := []string{}, strings.IndexAny(rest+",", ",[")
		switch {
		case rest[0] == ',':
			names, stems, rest = append(names, stems...), []string{""}, rest[1:]
			continue
		case rest[0] != '[':
			parts, rest = append(parts, rest[:end]), rest[end:]
		default:
			ranges, after, closed := strings.Cut(rest[1:], "]")
			if parts, rest = expandRanges(ranges), after; !closed || parts == nil {
				return nil, fmt.Errorf("%.80q is not a list of at most %d hosts, such as node[01-04,7]", list, MaxExpanded)
			}
		}
		if len(stems)*len(parts) > MaxExpanded-len(names) || len(stems[0])+len(parts[0]) > longest {
			return nil, fmt.Errorf("%.80q is past the limits of %d hosts and %d letters in a name", list, MaxExpanded, longest)
		}
		var longer []string
		for _, stem := range stems {
			for _, part := range parts {
				longer = append(longer, stem+part)
			}
		}
		stems = longer
	}
	if stems[0] == "" {
		return names, nil
	}
	return append(names, stems...), nil
}

// expandRanges returns nil if ranges is malformed, or too many.
func expandRanges(ranges string) (numbers []string) {
	const widest = 18
	for item := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 62)
		last, errLast := strconv.ParseUint(to, 10, 62)
		if errFirst != nil || errLast != nil || len(from) > widest || last < first || last-first >= uint64(MaxExpanded-len(numbers)) {
			return nil
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers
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
