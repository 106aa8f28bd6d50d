package jobinfo

import (
	"path"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file holds the tools that --wrap puts in front of ranks.

// A Wrap is a tool, and the ranks of the first world that it starts.
type Wrap struct {
	Ranks idset.Set
	Argv  []string // the rank's own command line follows it

	IsDebugger    bool
	IsInteractive bool // it is a debugger that reads the user's commands
}

// NewWrap adds the option that a debugger needs in order to pass on a program's arguments.
func NewWrap(ranks idset.Set, argv []string) Wrap {
	has := func(options ...string) bool {
		return slices.ContainsFunc(argv[1:], func(word string) bool { return slices.Contains(options, word) })
	}
	w := Wrap{Ranks: ranks, Argv: argv}
	switch path.Base(argv[0]) {
	case "gdb", "gdb-multiarch", "gdb-oneapi", "cuda-gdb", "rocgdb":
		w.IsDebugger = true
		w.IsInteractive = !has("-batch", "--batch", "-batch-silent", "--batch-silent")
		if !has("--args", "-args") {
			w.Argv = append(slices.Clip(argv), "--args")
		}
	case "lldb":
		w.IsDebugger = true
		w.IsInteractive = !has("-b", "--batch")
		if !has("--") {
			w.Argv = append(slices.Clip(argv), "--")
		}
	}
	return w
}

// Debugged returns the ranks that an interactive debugger starts.
func Debugged(wraps []Wrap) (ranks idset.Set) {
	for _, w := range wraps {
		if w.IsInteractive {
			ranks = ranks.Union(w.Ranks)
		}
	}
	return ranks
}
