// Package errortext finds what a language's runtime has said about a failure, in the last output of a rank. It touches
// no file, network or clock.
//
// Each function takes that output, and reports whether it has found the message that it is named after. A program may
// print anything, so the caller asks only for the messages that fit the way in which the rank has ended.
package errortext

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds the result, and the messages that take a line or two.

// A Message is an error, and the place that the runtime has given for it, if any.
type Message struct {
	evidence.ErrorText
	Stack   []evidence.Frame // the outermost first
	Sources []string         // the text of each frame's line, where the runtime has printed those
}

const (
	maxTextLength = 300
	// maxLinesAfter is how many lines may follow a message. Runtimes and MPI libraries add backtraces of their own.
	maxLinesAfter = 80
)

// linesOf leaves out the codes that colour a terminal's text.
func linesOf(output string) []string {
	output = regexp.MustCompile("\x1b\\[[0-9;]*m|\r").ReplaceAllString(output, "")
	return strings.Split(strings.TrimRight(output, "\n"), "\n")
}

// lastMatch returns the index and the submatches of the last line that matches, if that is near the end.
func lastMatch(lines []string, pattern string) (index int, match []string) {
	compiled := regexp.MustCompile(pattern)
	for i, line := range slices.Backward(lines) {
		if match := compiled.FindStringSubmatch(line); match != nil && len(lines)-i <= maxLinesAfter {
			return i, match
		}
	}
	return -1, nil
}

func message(kind evidence.ErrorKind, text string) Message {
	runes := []rune(strings.ToValidUTF8(strings.TrimSpace(text), "?"))
	if len(runes) > maxTextLength {
		runes = append(runes[:maxTextLength], '…')
	}
	return Message{ErrorText: evidence.ErrorText{Kind: kind, Text: string(runes)}}
}

// continued completes an error whose own text begins with a line break.
func continued(text string, later []string) string {
	next := slices.IndexFunc(later, func(line string) bool { return strings.TrimSpace(line) != "" })
	if text = strings.TrimSpace(text); strings.HasSuffix(text, ":") && next >= 0 {
		return text + " " + strings.TrimSpace(later[next])
	}
	return text
}

func frame(function, file, line string) evidence.Frame {
	number, _ := strconv.Atoi(line) // The patterns admit only digits, and too many of them give some large number.
	return evidence.Frame{Function: function, File: strings.ToValidUTF8(file, "?"), Line: number}
}

// Assertion finds the C library's message about assert.
func Assertion(output string) (Message, bool) {
	_, match := lastMatch(linesOf(output), "(\\S+):(\\d+): (?:.*: )?Assertion [`'](.*)' failed")
	if match == nil {
		return Message{}, false
	}
	m := message(evidence.Assertion, match[3])
	m.Stack = []evidence.Frame{frame("", match[1], match[2])}
	return m, true
}

// HeapCorruption finds a complaint of glibc's malloc, or of the compiler's checks of buffers.
func HeapCorruption(output string) (Message, bool) {
	const pattern = `^(?:(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): .*|double free or corruption.*|` +
		`corrupted (?:size|double-linked).*|\*\*\* (?:stack smashing|buffer overflow) detected)`
	_, match := lastMatch(linesOf(output), pattern)
	if match == nil {
		return Message{}, false
	}
	return message(evidence.HeapCorruption, strings.TrimPrefix(match[0], "*** ")), true
}

// CppException finds the message of libstdc++ or libc++ about an exception that nothing has caught.
func CppException(output string) (Message, bool) {
	lines := linesOf(output)
	const pattern = `terminate called after throwing an instance of '(.*)'|uncaught exception of type (.*)`
	i, match := lastMatch(lines, pattern)
	if match == nil {
		return Message{}, false
	}
	text := match[1] + match[2]
	if i+1 < len(lines) {
		if what, found := strings.CutPrefix(strings.TrimSpace(lines[i+1]), "what():"); found {
			text = continued(text+": "+strings.TrimSpace(what), lines[i+2:])
		}
	}
	return message(evidence.CppException, text), true
}

// FortranError finds a runtime error of gfortran's or Intel's.
func FortranError(output string) (Message, bool) {
	lines := linesOf(output)
	i, match := lastMatch(lines, `(?:Fortran runtime error|Operating system error|forrtl: severe \(\d+\)): (.*)|`+
		`Error allocating \d+ bytes.*`)
	if match == nil {
		return Message{}, false
	}
	m := message(evidence.FortranError, match[len(match)-1])
	if m.Text == "" {
		m = message(evidence.FortranError, match[0])
	}
	if _, at := lastMatch(lines[max(0, i-1):i], `^At line (\d+) of file (\S+)`); at != nil {
		m.Stack = []evidence.Frame{frame("", at[2], at[1])}
	}
	return m, true
}

// FortranStop finds what gfortran prints for a STOP or an ERROR STOP that has a code or a text.
func FortranStop(output string) (Message, bool) {
	_, match := lastMatch(linesOf(output), `^(?:ERROR )?STOP(?: .*)?$`)
	if match == nil {
		return Message{}, false
	}
	return message(evidence.FortranStop, match[0]), true
}

// MissingLibrary finds the loader's message about a shared library.
func MissingLibrary(output string) (Message, bool) {
	const pattern = `error while loading shared libraries: (\S+): cannot open shared object file`
	_, match := lastMatch(linesOf(output), pattern)
	if match == nil {
		return Message{}, false
	}
	return message(evidence.MissingLibrary, match[1]), true
}

// HasLostPeer reports whether the output ends with the complaint of a library that another rank has gone away. These
// are the words of rankrun's Go package, of gloo and of NCCL.
func HasLostPeer(output string) bool {
	const pattern = `a rank is lost: |gloo.*Connection (?:closed|reset) by peer|ncclRemoteError`
	_, match := lastMatch(linesOf(output), pattern)
	return match != nil
}
