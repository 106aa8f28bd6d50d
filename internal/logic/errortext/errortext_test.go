package errortext

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

type finder func(string) (Message, bool)

func allFinders() []finder {
	return []finder{
		Assertion, HeapCorruption, CppException, FortranError, FortranStop, MissingLibrary, PythonException, GoPanic,
	}
}

// summary gives a message's text and its frames on one line, or "" if none is found.
func summary(find finder, output string) string {
	m, ok := find(output)
	if !ok {
		return ""
	}
	text := m.Text
	for _, f := range m.Stack {
		text += fmt.Sprintf(" | %s %s:%d", f.Function, f.File, f.Line)
	}
	return text
}

const traceback = `Traceback (most recent call last):
  File "/src/model.py", line 17, in <module>
    pack(0.7)
  File "/src/model.py", line 13, in pack
    raise RuntimeError("too full")
    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
RuntimeError: too full
`

const tracebackSummary = "RuntimeError: too full | <module> /src/model.py:17 | pack /src/model.py:13"

const caughtInFunction = `Traceback (most recent call last):
  File "/src/model.py", line 4, in try_to_read
    open("absent")
FileNotFoundError: absent
`

const goPanic = `panic: runtime error: index out of range [1] with length 1

goroutine 1 [running]:
runtime.goPanicIndex(0x1, 0x1)
	/usr/lib/go/src/runtime/panic.go:115 +0x74
main.boundary(...)
	/src/main.go:21
main.main()
	/src/main.go:16 +0x1bd

goroutine 7 [sleep]:
main.other()
	/src/main.go:40 +0x1
`

type example struct {
	find         finder
	output, want string
}

func examples() []example {
	return []example{
		{Assertion, "a.out: grid.c:88: void step(int): Assertion `n > 0' failed.\n", "n > 0 |  grid.c:88"},
		{HeapCorruption, "free(): double free detected in tcache 2\n", "free(): double free detected in tcache 2"},
		{HeapCorruption, "*** stack smashing detected ***: terminated\n", "stack smashing detected"},
		{CppException, "terminate called after throwing an instance of 'Bad'\n  what():  no mesh\n", "Bad: no mesh"},
		{CppException, "terminate called after throwing an instance of 'int'\n", "int"},
		{CppException, "libc++abi: terminating due to uncaught exception of type Bad: no mesh\n", "Bad: no mesh"},
		{FortranError, "At line 7 of file a.f90\nFortran runtime error: End of file\n", "End of file |  a.f90:7"},
		{FortranError, "forrtl: severe (29): file not found, unit 10\n", "file not found, unit 10"},
		{FortranStop, "ERROR STOP 3\n\nError termination. Backtrace:\n", "ERROR STOP 3"},
		{MissingLibrary, "a: error while loading shared libraries: libx.so.1: cannot open shared object file\n",
			"libx.so.1"},
		{PythonException, traceback, tracebackSummary},
		{PythonException, "[rank1]: " + strings.ReplaceAll(traceback, "\n", "\n[rank1]: "), tracebackSummary},
		{PythonException, strings.ReplaceAll(traceback, "RuntimeError:", "\x1b[1;35mRuntimeError\x1b[0m:"),
			tracebackSummary},
		{PythonException, caughtInFunction + "\nDuring handling, another occurred:\n\n" + traceback, tracebackSummary},
		{PythonException, traceback + "Exception ignored in: <function A.__del__>\n" + caughtInFunction,
			tracebackSummary},
		{GoPanic, goPanic, "panic: runtime error: index out of range [1] with length 1 | " +
			"main.main /src/main.go:16 | main.boundary /src/main.go:21"},
	}
}

func TestMessagesAreFound(t *testing.T) {
	for _, e := range examples() {
		if got := summary(e.find, e.output); got != e.want {
			t.Errorf("in %q:\n got %q\nwant %q", e.output, got, e.want)
		}
	}
}

func TestWhatIsNoFailureIsNotFound(t *testing.T) {
	for _, e := range []example{
		{find: PythonException, output: caughtInFunction},
		{find: FortranStop, output: "STOPPING CRITERION REACHED\n"},
		{find: GoPanic, output: "panic: is only a word in this log\n"},
		{find: HeapCorruption, output: "calling free(): done\n"},
		{find: FortranError, output: "Fortran runtime error: long ago\n" + strings.Repeat("step\n", maxLinesAfter)},
	} {
		if got := summary(e.find, e.output); got != "" {
			t.Errorf("in %q: got %q", e.output, got)
		}
	}
}

func TestLostPeers(t *testing.T) {
	for output, want := range map[string]bool{
		"2026/01/02 03:04:05 mpi: Barrier: a rank is lost: rank 2 of the world has ended\n":          true,
		"RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [127.0.0.1]:400\n": true,
		"ConnectionResetError: [Errno 104] Connection reset by peer\n":                               false,
	} {
		if HasLostPeer(output) != want {
			t.Errorf("for %q, want %v", output, want)
		}
	}
}

func TestOtherOutputAndLineEndingsChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := rapid.SampledFrom(examples()).Draw(t, "example")
		lines := rapid.SliceOfN(rapid.StringMatching(`step \d+ [a-z=. ]*\n`), 0, 200).Draw(t, "earlier output")
		output := strings.Join(lines, "") + e.output
		if rapid.Bool().Draw(t, "through a terminal") {
			output = strings.ReplaceAll(output, "\n", "\r\n")
		}
		if got := summary(e.find, output); got != e.want {
			t.Fatalf("got %q, want %q", got, e.want)
		}
	})
}

func FuzzOutput(f *testing.F) {
	for _, e := range examples() {
		f.Add(e.output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		for _, find := range allFinders() {
			m, _ := find(output)
			if !utf8.ValidString(m.Text) || utf8.RuneCountInString(m.Text) > maxTextLength+1 {
				t.Errorf("got the text %q", m.Text)
			}
			if m.Sources != nil && len(m.Sources) != len(m.Stack) {
				t.Errorf("got %d lines of source for %d frames", len(m.Sources), len(m.Stack))
			}
		}
	})
}
