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

// whereabouts returns the program's own frames, of a goroutine that waits in this package or else of the main one, and what that does.
// The runtime is asked, since go run leaves out the tables that a debugger reads.
func whereabouts() (stack []frame, activity string) {
	text := make([]byte, 256<<10)
	standard, _ := runtime.FuncForPC(reflect.ValueOf(sort.Ints).Pointer()).FileLine(reflect.ValueOf(sort.Ints).Pointer())
	return readDump(string(text[:runtime.Stack(text, true)]), path.Dir(path.Dir(standard))+"/")
}

// readDump takes the folder of the standard library's source, which is "./" under -trimpath.
func readDump(dump, standard string) (stack []frame, activity string) {
	own := strings.TrimSuffix(reflect.TypeFor[frame]().PkgPath(), "/internal/core")
	for _, goroutine := range strings.Split(dump, "\n\n")[1:] {
		heading, rest, _ := strings.Cut(goroutine, "\n")
		waits := strings.Contains(rest, "/core.(*Engine).await(") || strings.Contains(rest, "/core.(*Request).Test(")
		if !waits && !strings.HasPrefix(heading, "goroutine 1 ") {
			continue
		}
		stack, activity = nil, activityOf(heading)
		for _, found := range regexp.MustCompile(`(?m)^(\S+)\(.*\n\t(.+):(\d+)`).FindAllStringSubmatch(rest, -1) {
			f := frame{Function: found[1], File: found[2]}
			f.Line, _ = strconv.Atoi(found[3]) // they are digits
			isStandard := strings.HasPrefix(f.File, standard) || standard == "./" && strings.HasPrefix(f.Function, path.Dir(f.File)+".")
			if strings.HasPrefix(f.Function, own+".") || strings.HasPrefix(f.Function, own+"/internal/") {
				stack = nil // what this package has called is no more the program's
			} else if !isStandard {
				stack = slices.Insert(stack, 0, f)
			}
		}
		if waits {
			break
		}
	}
	return stack, activity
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
	return "waiting for a lock or a thread"
}
