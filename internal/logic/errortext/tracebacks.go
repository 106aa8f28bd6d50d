package errortext

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file reads the messages that hold a whole stack: those of Python and of Go.

// PythonException finds the last traceback that reaches up to the script itself. One that begins within a function has
// been caught there, or is of a thread, or has been ignored during the interpreter's shutdown.
func PythonException(output string) (found Message, ok bool) {
	// PyTorch puts the rank in front of each line.
	prefix := regexp.MustCompile(`^\[rank\d+\]: ?`)
	frameLine := regexp.MustCompile(`^  File "(.*)", line (\d+)(?:, in (.*))?$`)
	var m Message
	isCutOff := true // the output may begin in the middle of a traceback
	lines := linesOf(output)
	for i, line := range lines {
		line = prefix.ReplaceAllString(line, "")
		match := frameLine.FindStringSubmatch(line)
		switch last := len(m.Stack) - 1; {
		case strings.HasSuffix(line, "Traceback (most recent call last):"):
			m, isCutOff = Message{}, false
		case match != nil:
			m.Stack = append(m.Stack, frame(match[3], match[1], match[2]))
			m.Sources = append(m.Sources, "")
		case last < 0 || line == "":
		case !strings.HasPrefix(line, " "):
			m.ErrorText = message(evidence.PythonException, continued(line, lines[i+1:])).ErrorText
			if isCutOff || IsScript(m.Stack[0]) {
				found, ok = m, true
			}
			m, isCutOff = Message{}, false
		case m.Sources[last] == "" && strings.HasPrefix(line, "    "):
			m.Sources[last] = message("", line).Text
		}
	}
	return found, ok
}

// IsScript reports whether the outermost frame of a Python stack is that of the script itself.
func IsScript(f evidence.Frame) bool {
	return slices.Contains([]string{"<module>", "_run_module_as_main", ""}, f.Function)
}

// GoPanic finds a panic or a fatal error of Go's runtime, with the stack of the goroutine that has met it.
func GoPanic(output string) (Message, bool) {
	lines := linesOf(output)
	start := -1
	for i, line := range lines {
		if words.HasPrefix(line, "panic: ", "fatal error: ") {
			start = i
		}
	}
	isHeading := func(line string) bool { return strings.HasPrefix(line, "goroutine ") }
	heading := slices.IndexFunc(lines[start+1:], isHeading)
	if start < 0 || heading < 0 {
		return Message{}, false
	}
	m := message(evidence.GoPanic, lines[start])
	frames, _, _ := strings.Cut(strings.Join(lines[start+heading+2:], "\n"), "\n\n")
	for _, match := range regexp.MustCompile(`(?m)^(\S+)\(.*\n\t(.+):(\d+)`).FindAllStringSubmatch(frames, -1) {
		if isOwnGoFunction(match[1]) {
			m.Stack = slices.Insert(m.Stack, 0, frame(match[1], match[2], match[3]))
		}
	}
	return m, true
}

// isOwnGoFunction leaves out the runtime, and rankrun's own package.
func isOwnGoFunction(name string) bool {
	return name != "panic" && !words.HasPrefix(name, "runtime.", "internal/", "log.") &&
		!strings.Contains(name, "/rankrun/mpi.") && !strings.Contains(name, "/rankrun/mpi/")
}
