package diagnose

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file puts stacks in words: a location's callers, the library calls inside it, and where call paths part.

const maxCallersShown = 3

// FrameText names a frame in a list of frames, as in "solve (cg.c:12)".
func FrameText(f evidence.Frame) string {
	switch {
	case f.Line > 0 && f.Function == "":
		return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
	case f.Line > 0:
		return fmt.Sprintf("%s (%s:%d)", f.Function, path.Base(f.File), f.Line)
	case f.Function != "":
		return f.Function
	case f.Offset != 0:
		return fmt.Sprintf("%s+%#x", f.Module, f.Offset)
	}
	return "in " + f.Module
}

// isCython reports whether a function is one that Cython has generated. Its name means nothing to the user.
func isCython(f evidence.Frame) bool { return words.HasPrefix(f.Function, "__pyx", "__Pyx") }

// addStacks gives each group what the stack of its first rank shows.
func addStacks(w *verdict.World, groups []Group) {
	for i := range groups {
		rank := w.Ranks[groups[i].Ranks[0].Lo]
		groups[i].addStack(rank.Stack, rank.Location, rank.Source)
	}
}

// addStack takes a stack whose outermost frame is first.
func (g *Group) addStack(stack []evidence.Frame, location evidence.Frame, source string) {
	g.Source = source
	g.Stack = slices.Clone(stack)
	slices.Reverse(g.Stack)
	if at := slices.Index(g.Stack, location); at >= 0 {
		g.Callers = callerTexts(g.Stack[at+1:])
		g.LibraryCalls = libraryCalls(location, stack[len(stack)-at:])
	}
}

// LocationText is empty if nothing is known of where the group is.
func (g Group) LocationText() string {
	switch {
	case g.Line > 0 && g.Function != "":
		return fmt.Sprintf("at %s:%d, in %s", g.File, g.Line, g.Function)
	case g.Line > 0:
		return fmt.Sprintf("at %s:%d", g.File, g.Line)
	case g.Module != "" && g.Function != "":
		return fmt.Sprintf("in %s (%s+%#x)", g.Function, g.Module, g.Offset)
	case g.Module != "":
		return fmt.Sprintf("at %s+%#x", g.Module, g.Offset)
	}
	return ""
}

// SourceText quotes the group's line as a compiler does, after its number.
func (g Group) SourceText() string {
	if g.Source == "" {
		return ""
	}
	return fmt.Sprintf("%d | %s", g.Line, g.Source)
}

// PathTexts returns a line for the library calls inside the group's location, and one for its callers.
func (g Group) PathTexts() (lines []string) {
	if len(g.LibraryCalls) > 0 {
		lines = append(lines, "inside "+strings.Join(g.LibraryCalls, ", which calls "))
	}
	if len(g.Callers) > 0 {
		lines = append(lines, "called from "+strings.Join(g.Callers, ", from "))
	}
	return lines
}

// callerTexts leaves out frames that are only an address, and the start-up code of the system and of Python.
func callerTexts(callers []evidence.Frame) (texts []string) {
	for _, f := range callers {
		isStartUp := words.HasPrefix(f.File, "<frozen ") || path.Base(f.File) == "runpy.py" ||
			strings.HasSuffix(f.File, "/mpi4py/run.py") || strings.HasSuffix(f.File, "/mpi4py/__main__.py") ||
			words.HasPrefix(f.Module, "libc.", "libc-", "libpthread", "libgomp", "libomp", "libiomp", "libstdc++",
				"python", "libpython")
		// A Fortran compiler adds a main of its own around the main program.
		isStartUp = isStartUp || f.Function == "main" && strings.HasPrefix(strings.ToLower(path.Ext(f.File)), ".f")
		text := FrameText(f)
		if f.Function == "" && f.Line == 0 || isStartUp || isCython(f) || slices.Contains(texts, text) {
			continue
		}
		if len(texts) == maxCallersShown {
			return append(texts, "…")
		}
		texts = append(texts, text)
	}
	return texts
}

// libraryCalls returns the first named function of each library between a location and the MPI call.
func libraryCalls(location evidence.Frame, inner []evidence.Frame) (calls []string) {
	const maxShown = 3
	seen := []string{"", libraryOf(location)}
	for _, f := range inner {
		library := libraryOf(f)
		isNamed := f.Function != "" && !isCython(f) && !strings.HasPrefix(f.Function, "<")
		if !isNamed || slices.Contains(seen, library) || len(calls) == maxShown {
			continue
		}
		seen = append(seen, library)
		if f.Module == "" || f.Module == evidence.Mpi4py {
			calls = append(calls, library+"'s "+f.Function)
		} else {
			calls = append(calls, f.Function)
		}
	}
	return calls
}

// libraryOf returns the module of a native frame, or the installed package of a frame in Python. It is "" for any
// other frame.
func libraryOf(f evidence.Frame) string {
	for _, directory := range []string{"/site-packages/", "/dist-packages/"} {
		if _, below, found := strings.Cut(f.File, directory); found && f.Module == "" {
			name, _, _ := strings.Cut(below, "/")
			return strings.TrimSuffix(name, ".py")
		}
	}
	return f.Module
}

// usesLibrary reports whether the stack of some culprit's group passes through a library, by the start of its name.
func (e explainer) usesLibrary(prefix string) bool {
	inLibrary := func(f evidence.Frame) bool { return strings.HasPrefix(f.Module, prefix) }
	return slices.ContainsFunc(e.groups, func(g Group) bool {
		return g.Role == Culprit && slices.ContainsFunc(g.Stack, inLibrary)
	})
}

// partingFinding says where two groups at the same location have come from, since the location alone is then a
// wrapper's. It is "" if there are no such groups.
func (e explainer) partingFinding() string {
	groups := e.groups[:min(len(e.groups), maxDetailedGroups)]
	for i, a := range groups {
		for _, b := range groups[i+1:] {
			first, second := e.Ranks[a.Ranks[0].Lo], e.Ranks[b.Ranks[0].Lo]
			if a.Role != Culprit && e.Culprits != nil {
				return "" // The culprits come first, and how the others differ among themselves is beside the point.
			}
			if a.Call == "" || b.Call == "" || first.Location != second.Location || first.LocationIndex() < 0 {
				continue
			}
			one, other := partingOf(first.Stack[:first.LocationIndex()+1], second.Stack[:second.LocationIndex()+1])
			if one != other {
				return fmt.Sprintf("The ranks have come to %s by different paths: %s from %s, and %s from %s.",
					FrameText(first.Location), words.Ranks(a.Ranks), one, words.Ranks(b.Ranks), other)
			}
		}
	}
	return ""
}

// partingOf describes two paths, outermost first, by the frames in which they differ. It leaves out the inner frames
// that they share, which are the wrapper's.
func partingOf(a, b []evidence.Frame) (one, other string) {
	for len(a) > 1 && len(b) > 1 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	for len(a) > 1 && len(b) > 1 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	return pathText(a), pathText(b)
}

// pathText names the innermost frame of a path, and its outermost.
func pathText(frames []evidence.Frame) string {
	frames = slices.DeleteFunc(slices.Clone(frames), isCython)
	if len(frames) == 0 {
		return "a place that is not known"
	}
	inner, outer := FrameText(frames[len(frames)-1]), FrameText(frames[0])
	if inner == outer {
		return inner
	}
	return inner + ", within " + outer
}
