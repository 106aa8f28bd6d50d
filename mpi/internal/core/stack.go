package core

import (
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// This file finds where the program is, by parsing the Go runtime's dump of all goroutines. The agent cannot unwind
// the stacks itself, because go run leaves out the tables that a debugger reads.

type stackFrame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

// A goroutine is what the dump says about one of the program's goroutines.
type goroutine struct {
	stack    []stackFrame // outermost first, without the frames of package mpi and of the standard library
	call     string       // the function of package mpi that it is in, if any
	activity string

	isOnlyOne bool // the program has no other goroutine
}

const activityBlocked = "waiting for a lock or a thread"

// isBusyOutsideMPI reports whether g computes, sleeps or does I/O, and so may go on without another goroutine.
func (g goroutine) isBusyOutsideMPI() bool {
	return g.call == "" && g.activity != activityBlocked && g.activity != ""
}

// goroutineToShow returns the goroutine that best explains the rank.
func goroutineToShow() goroutine {
	const maxDump = 16 << 20
	dump := make([]byte, 64<<10)
	n := runtime.Stack(dump, true)
	for n == len(dump) && n < maxDump {
		dump = make([]byte, 4*n)
		n = runtime.Stack(dump, true)
	}
	return readDump(string(dump[:n]), stdlibDirectory())
}

// stdlibDirectory returns the directory that the standard library was compiled from, as it appears in a dump, with a
// final slash. Under -trimpath it is "./".
func stdlibDirectory() string {
	pc := reflect.ValueOf(sort.Ints).Pointer() // Any function of a top-level package would do.
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	return path.Dir(path.Dir(file)) + "/"
}

// readDump returns the main goroutine. If that only waits for other goroutines, it returns one that waits in MPI.
func readDump(dump, stdlib string) (main goroutine) {
	all := strings.Split(dump, "\n\n")[1:] // The first is the goroutine that took the dump.
	if i := slices.IndexFunc(all, func(text string) bool { return strings.HasPrefix(text, "goroutine 1 ") }); i >= 0 {
		main = readGoroutine(all[i], stdlib)
		isEngines := func(text string) bool { return strings.Contains(text, "\ncreated by "+mpiPath()+"/internal/") }
		main.isOnlyOne = len(slices.DeleteFunc(slices.Clone(all), isEngines)) == 1
	}
	waiting := slices.IndexFunc(all, func(text string) bool {
		return strings.Contains(text, "/core.(*Engine).await(") || strings.Contains(text, "/core.(*Request).Test(")
	})
	if waiting < 0 || main.call != "" || main.isBusyOutsideMPI() {
		return main
	}
	return readGoroutine(all[waiting], stdlib)
}

func mpiPath() string {
	return strings.TrimSuffix(reflect.TypeFor[stackFrame]().PkgPath(), "/internal/core")
}

// readGoroutine parses a heading and then frames, innermost first, such as:
//
//	goroutine 1 [sleep]:
//	main.f(...)
//		/src/main.go:7 +0x1
func readGoroutine(text, stdlib string) goroutine {
	heading, frames, _ := strings.Cut(text, "\n")
	g := goroutine{activity: activityOf(heading)}
	for _, match := range regexp.MustCompile(`(?m)^(\S+)\(.*\n\t(.+):(\d+)`).FindAllStringSubmatch(frames, -1) {
		f := stackFrame{Function: match[1], File: match[2]}
		f.Line, _ = strconv.Atoi(match[3]) // The pattern admits only digits.
		switch {
		case strings.HasPrefix(f.Function, mpiPath()+".") || strings.HasPrefix(f.Function, mpiPath()+"/internal/"):
			name := strings.TrimSuffix(f.Function, "[...]")
			g.call = name[strings.LastIndexByte(name, '.')+1:]
			g.stack = nil // The frames so far were called by package mpi, and the stack is to end at the MPI call.
		case !f.isInStdlib(stdlib):
			g.stack = slices.Insert(g.stack, 0, f)
		}
	}
	return g
}

// isInStdlib goes by the frame's directory. Under -trimpath, that of a standard package is exactly its import path.
func (f stackFrame) isInStdlib(stdlib string) bool {
	return strings.HasPrefix(f.File, stdlib) || stdlib == "./" && strings.HasPrefix(f.Function, path.Dir(f.File)+".")
}

// activityOf translates the state in a goroutine's heading into the words of rankrun's evidence.
func activityOf(heading string) string {
	_, state, _ := strings.Cut(heading, "[")
	switch {
	case strings.HasPrefix(state, "runn"): // running or runnable
		return "computing"
	case strings.HasPrefix(state, "sleep"):
		return "sleeping"
	case strings.HasPrefix(state, "IO wait"), strings.HasPrefix(state, "syscall"):
		return "waiting for I/O"
	}
	return activityBlocked
}
