// Package strict turns what the checks of --strict have found on each rank into the errors of a job. It merges those
// that are alike, and leaves out those that the user accepts. It does no I/O.
package strict

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file reads a file of suppressions, and matches calls against it.

// MaxSuppressions bounds the lines of such a file that are no comment, and maxPattern the length of a name in one.
const (
	MaxSuppressions = 10_000
	maxPattern      = 4096
)

const anyClass = "*"

// ParseSuppressions reads lines such as "leak library libhdf5*". A # begins a comment.
func ParseSuppressions(name, text string) (list []jobinfo.Suppression, err error) {
	const example = "write a line such as: leak library libhdf5*"
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		where := fmt.Sprintf("%s, line %d", name, i+1)
		if len(fields) < 3 {
			return nil, fmt.Errorf("%s: it needs a kind of error, a field and a name; %s", where, example)
		}
		s := jobinfo.Suppression{
			Class: strings.ToLower(fields[0]), Field: strings.ToLower(fields[1]), Pattern: strings.Join(fields[2:],
				" "),
		}
		switch {
		case s.Class != anyClass && !slices.Contains(evidence.ErrorClasses(), evidence.ErrorClass(s.Class)):
			return nil, fmt.Errorf("%s: %.40q is not a kind of error; choose buffering, collective, type, unreceived, "+
				"request, buffer or leak, or * for all", where, fields[0])
		case !slices.Contains([]string{"function", "library", "file"}, s.Field):
			return nil, fmt.Errorf("%s: %.40q is not a field; choose function, library or file", where, fields[1])
		case len(s.Pattern) > maxPattern || len(list) == MaxSuppressions:
			return nil, fmt.Errorf("%s: the limits are %d suppressions, with names of %d bytes; use * to shorten them",
				where, MaxSuppressions, maxPattern)
		}
		list = append(list, s)
	}
	return list, nil
}

// Accepts reports whether some suppression covers an error of a class at a place.
func Accepts(list []jobinfo.Suppression, class evidence.ErrorClass, place evidence.Frame) bool {
	return slices.ContainsFunc(list, func(s jobinfo.Suppression) bool {
		if s.Class != anyClass && s.Class != string(class) {
			return false
		}
		switch s.Field {
		case "function":
			return matches(s.Pattern, place.Function)
		case "library": // Its name may be given without ".so" and its version.
			stem, _, _ := strings.Cut(place.Module, ".so")
			return matches(s.Pattern, place.Module) || matches(s.Pattern, stem)
		default:
			return matches(s.Pattern, place.File) || place.File != "" && matches(s.Pattern, path.Base(place.File))
		}
	})
}

// matches reports whether a name is known and fits a pattern, in which * stands for any text.
func matches(pattern, name string) bool {
	first, others, hasStar := strings.Cut(pattern, "*")
	rest, fits := strings.CutPrefix(name, first)
	for fits && hasStar {
		var piece string
		if piece, others, hasStar = strings.Cut(others, "*"); !hasStar {
			return name != "" && strings.HasSuffix(rest, piece)
		}
		_, rest, fits = strings.Cut(rest, piece)
	}
	return name != "" && fits && rest == ""
}

// hangingClasses are those of the errors that the checks find by making a call wait.
func hangingClasses() []evidence.ErrorClass {
	return []evidence.ErrorClass{evidence.BufferingError, evidence.UnreceivedError, evidence.CollectiveError}
}

// MayExcuse reports whether Excuses holds for any place, so that it is worth asking.
func MayExcuse(list []jobinfo.Suppression) bool {
	return slices.ContainsFunc(list, func(s jobinfo.Suppression) bool {
		return s.Class == anyClass || slices.Contains(hangingClasses(), evidence.ErrorClass(s.Class))
	})
}

// Excuses reports whether a call at a place is not to be made to wait, since the hang that might follow is accepted.
func Excuses(list []jobinfo.Suppression, place evidence.Frame) bool {
	return slices.ContainsFunc(hangingClasses(), func(c evidence.ErrorClass) bool { return Accepts(list, c, place) })
}
