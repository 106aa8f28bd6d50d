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

type frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

// A goroutine is one of the program's.
type goroutine struct {
	stack    []frame // the program's own
	call     string  // of this package's, in which it is
	activity string
}

const onLock = "waiting for a lock or a thread"

func (g goroutine) isAtWork() bool { return g.call == "" && g.activity != onLock && g.activity != "" }

// whereabouts returns the main goroutine; or, if that only waits for others, one that waits in this package.
// The runtime is asked, since go run leaves out the tables that a debugger reads.
func whereabouts() goroutine {
	const most = 16 << 20
	text := make([]byte, 64<<10)
	n := runtime.Stack(text, true)
	for ; n == len(text) && n < most; n = runtime.Stack(text, true) {
		text = make([]byte, 4*n)
	}
	standard, _ := runtime.FuncForPC(reflect.ValueOf(sort.Ints).Pointer()).FileLine(reflect.ValueOf(sort.Ints).Pointer())
	return readDump(string(text[:n]), path.Dir(path.Dir(standard))+"/")
}

// readDump takes the directory of the standard library's source, which is "./" under -trimpath.
func readDump(dump, standard string) (main goroutine) {
	all := strings.Split(dump, "\n\n")[1:]
	if i := slices.IndexFunc(all, func(text string) bool { return strings.HasPrefix(text, "goroutine 1 ") }); i >= 0 {
		main = readGoroutine(all[i], standard)
	}
	i := slices.IndexFunc(all, func(text string) bool {
		return strings.Contains(text, "/core.(*Engine).await(") || strings.Contains(text, "/core.(*Request).Test(")
	})
	if i < 0 || main.call != "" || main.isAtWork() {
		return main
	}
	return readGoroutine(all[i], standard)
}

func readGoroutine(text, standard string) goroutine {
	own := strings.TrimSuffix(reflect.TypeFor[frame]().PkgPath(), "/internal/core")
	heading, rest, _ := strings.Cut(text, "\n")
	g := goroutine{activity: activityOf(heading)}
	for _, found := range regexp.MustCompile(`(?m)^(\S+)\(.*\n\t(.+):(\d+)`).FindAllStringSubmatch(rest, -1) {
		f := frame{Function: found[1], File: found[2]}
		f.Line, _ = strconv.Atoi(found[3]) // they are digits
		isStandard := strings.HasPrefix(f.File, standard) || standard == "./" && strings.HasPrefix(f.Function, path.Dir(f.File)+".")
		if strings.HasPrefix(f.Function, own+".") || strings.HasPrefix(f.Function, own+"/internal/") {
			name := strings.TrimSuffix(f.Function, "[...]")
			g.stack, g.call = nil, name[strings.LastIndexByte(name, '.')+1:] // what this package has called is no more the program's
		} else if !isStandard {
			g.stack = slices.Insert(g.stack, 0, f)
		}
	}
	return g
}

func activityOf(heading string) string {
	switch _, state, _ := strings.Cut(heading, "["); {
	case strings.HasPrefix(state, "runn"):
		return "computing"
	case strings.HasPrefix(state, "sleep"):
		return "sleeping"
	case strings.HasPrefix(state, "IO wait"), strings.HasPrefix(state, "syscall"):
		return "waiting for I/O"
	}
	return onLock
}
