// Package pystack reads the Python call stack of a running CPython process from its memory.
//
// [Read] starts at the interpreter's global state, finds the thread's state (thread.go), follows its frames (frame.go),
// and reads each frame's names (object.go) and line (lines.go). To support a new version of Python, add its offsets to
// layout.go.
//
// The package touches nothing but the memory that it is given. The process keeps running meanwhile, so any pointer may
// be stale, and every list and length is bounded. Free-threaded builds cannot be read, and before Python 3.11 only the
// main thread can.
package pystack

import (
	"errors"
	"fmt"
	"io"
)

// This file reads the stack of a thread.

// A Frame is a call of a Python function. Line is 0 if it is not known.
type Frame struct {
	Function, File string
	Line           int
}

// Version is a CPython release, such as {3, 11}.
type Version struct{ Major, Minor int }

// Read returns the frames of a thread, the innermost first. memory is the
// process's address space, runtime the address there of the symbol _PyRuntime,
// tid the kernel's thread id, isMain whether that is the process's first thread.
//
// It returns the innermost 200 frames at most, and none for a thread that runs
// no Python code. An error comes with the frames that were read before it.
func Read(memory io.ReaderAt, runtime uint64, version Version, tid int, isMain bool) ([]Frame, error) {
	l, err := layoutOf(version)
	if err != nil {
		return nil, err
	}
	if l.nativeID == 0 && !isMain {
		return nil, fmt.Errorf("only the main thread can be read in Python %d.%d; others need 3.11 or later",
			version.Major, version.Minor)
	}
	r := &reader{memory: memory, layout: l}
	if l.freeThreaded != 0 && r.word(runtime+l.freeThreaded) == 1 {
		return nil, errors.New("a free-threaded build of Python cannot be read")
	}
	var frames []Frame
	for _, top := range r.topFrames(runtime, tid, isMain) {
		frames = r.appendFrames(frames, top)
	}
	if r.err != nil {
		return frames, fmt.Errorf("cannot read the Python stack: %w", r.err)
	}
	return frames, nil
}
