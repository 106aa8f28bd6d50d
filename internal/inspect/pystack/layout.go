package pystack

import "fmt"

// This file holds the offsets of the fields that are read, for each version of Python.

// Offsets that all versions share.
const (
	threadNext  = 8  // PyThreadState.next
	objectSize  = 16 // ob_size of a bytes, length of a str
	bytesData   = 32 // PyBytesObject.ob_sval
	stringState = 32 // PyASCIIObject.state
)

// A layout says where one version keeps things, as offsetof() gives it for a
// default build on 64-bit Linux. An optional field is 0 where a version lacks it.
type layout struct {
	// _PyRuntimeState
	interpreters uint64 // interpreters.head
	mainThread   uint64 // main_thread
	freeThreaded uint64 // debug_offsets.free_threaded; optional

	// PyInterpreterState
	nextInterpreter uint64 // next
	threads         uint64 // tstate_head, threads.head

	// PyThreadState
	pthreadID uint64   // thread_id
	nativeID  uint64   // native_thread_id; optional
	topFrame  []uint64 // the pointers to follow: frame, cframe->current_frame, current_frame

	// PyFrameObject, and from 3.11 _PyInterpreterFrame
	caller      uint64 // f_back, previous
	code        uint64 // f_code, f_executable
	instruction uint64 // f_lasti, prev_instr, instr_ptr
	lastiUnit   int64  // the bytes that f_lasti counts in; 0 where instruction is a pointer
	owner       uint64 // owner; optional

	// PyCodeObject
	file      uint64 // co_filename
	name      uint64 // co_name
	firstLine uint64 // co_firstlineno
	lineTable uint64 // co_lnotab, co_linetable
	bytecode  uint64 // co_code_adaptive; optional
	prologue  uint64 // _co_firsttraceable; optional
	findLine  lineFinder

	// The sizes of PyASCIIObject and PyCompactUnicodeObject.
	asciiHeader, compactHeader uint64
}

func layoutOf(v Version) (layout, error) {
	switch v {
	case Version{3, 8}, Version{3, 9}:
		return layout{
			interpreters: 32, mainThread: 72, nextInterpreter: 0, threads: 8,
			pthreadID: 176, topFrame: []uint64{24},
			caller: 24, code: 32, instruction: 104, lastiUnit: 1,
			file: 104, name: 112, firstLine: 40, lineTable: 120,
			findLine: lineInSteps, asciiHeader: 48, compactHeader: 72,
		}, nil
	case Version{3, 10}:
		return layout{
			interpreters: 32, mainThread: 72, nextInterpreter: 0, threads: 8,
			pthreadID: 176, topFrame: []uint64{24},
			caller: 24, code: 32, instruction: 96, lastiUnit: 2,
			file: 104, name: 112, firstLine: 40, lineTable: 120,
			findLine: lineInRanges, asciiHeader: 48, compactHeader: 72,
		}, nil
	case Version{3, 11}:
		return layout{
			interpreters: 40, mainThread: 80, nextInterpreter: 0, threads: 16,
			pthreadID: 152, nativeID: 160, topFrame: []uint64{56, 8},
			caller: 48, code: 32, instruction: 56,
			file: 112, name: 120, firstLine: 72, lineTable: 136, bytecode: 184, prologue: 168,
			findLine: lineInLocations, asciiHeader: 48, compactHeader: 72,
		}, nil
	case Version{3, 12}:
		return layout{
			interpreters: 40, mainThread: 64, nextInterpreter: 0, threads: 72,
			pthreadID: 136, nativeID: 144, topFrame: []uint64{56, 0},
			caller: 8, code: 0, instruction: 56, owner: 70,
			file: 112, name: 120, firstLine: 68, lineTable: 136, bytecode: 192, prologue: 176,
			findLine: lineInLocations, asciiHeader: 40, compactHeader: 56,
		}, nil
	case Version{3, 13}:
		return layout{
			interpreters: 632, mainThread: 656, freeThreaded: 16, nextInterpreter: 7264, threads: 7344,
			pthreadID: 152, nativeID: 160, topFrame: []uint64{72},
			caller: 8, code: 0, instruction: 56, owner: 70,
			file: 112, name: 120, firstLine: 68, lineTable: 136, bytecode: 200, prologue: 184,
			findLine: lineInLocations, asciiHeader: 40, compactHeader: 56,
		}, nil
	case Version{3, 14}:
		return layout{
			interpreters: 808, mainThread: 832, freeThreaded: 16, nextInterpreter: 7272, threads: 7344,
			pthreadID: 152, nativeID: 160, topFrame: []uint64{72},
			caller: 8, code: 0, instruction: 56, owner: 74,
			file: 112, name: 120, firstLine: 68, lineTable: 136, bytecode: 208, prologue: 192,
			findLine: lineInLocations, asciiHeader: 40, compactHeader: 56,
		}, nil
	}
	return layout{}, fmt.Errorf("cannot read the stack of Python %d.%d; versions 3.8 to 3.14 are read",
		v.Major, v.Minor)
}
