package core

import (
	"context"
	"encoding/binary"
	"reflect"
	"runtime"
	"sort"
	"strings"
	"time"
	"unsafe"
)

// This file finds out whether the program may have left a function for the runtime to start later, as time.AfterFunc
// does. No dump of the goroutines shows such a function, and it might call MPI. The runtime does not list its timers,
// so the program's machine code is searched for a call that sets one.

// mayStartGoroutinesLater reports whether any code outside the standard library and this package makes such a call. It
// is true on a processor whose instructions it cannot read.
func mayStartGoroutinesLater() bool {
	starters := map[uintptr]bool{
		reflect.ValueOf(time.AfterFunc).Pointer():       true,
		reflect.ValueOf(context.AfterFunc).Pointer():    true,
		reflect.ValueOf(runtime.SetFinalizer).Pointer(): true,
	}
	anchor := reflect.ValueOf(mayStartGoroutinesLater).UnsafePointer()
	text, start := programText(anchor)
	stdlib, foundOwn := stdlibDirectory(), false
	for at := range text {
		target, isCall := callTarget(text[at:], start+uintptr(at))
		if !isCall || !starters[target] {
			continue
		}
		caller := runtime.FuncForPC(start + uintptr(at))
		if caller == nil {
			continue
		}
		// Entry is that of the function into which this one may have been inlined.
		caller = runtime.FuncForPC(caller.Entry())
		file, _ := caller.FileLine(caller.Entry())
		switch frame := (stackFrame{Function: caller.Name(), File: file}); {
		case strings.HasPrefix(frame.Function, mpiPath()+"/internal/"):
			foundOwn = true
		case !frame.isInStdlib(stdlib):
			return true
		}
	}
	// This package makes such calls itself. If the search has missed those, it cannot be trusted.
	return !foundOwn
}

// programText returns the machine code of all Go functions around one of them, and its address.
func programText(anchor unsafe.Pointer) (text []byte, start uintptr) {
	const maxSize = 1 << 30
	isOutside := func(pc uintptr) bool { return runtime.FuncForPC(pc) == nil }
	before := sort.Search(min(maxSize, int(uintptr(anchor))), func(n int) bool {
		return isOutside(uintptr(anchor) - uintptr(n) - 1)
	})
	after := sort.Search(maxSize, func(n int) bool { return isOutside(uintptr(anchor) + uintptr(n)) })
	return unsafe.Slice((*byte)(unsafe.Add(anchor, -before)), before+after), uintptr(anchor) - uintptr(before)
}

// callTarget decodes the start of code as a direct call, if it can be one.
func callTarget(code []byte, address uintptr) (target uintptr, isCall bool) {
	const amd64Call, amd64Length, arm64Call, arm64OffsetBits = 0xe8, 5, 0b100101, 26
	switch {
	case len(code) < amd64Length:
	case runtime.GOARCH == "amd64" && code[0] == amd64Call:
		return address + amd64Length + uintptr(int32(binary.LittleEndian.Uint32(code[1:]))), true
	case runtime.GOARCH == "arm64" && address%4 == 0:
		instruction := binary.LittleEndian.Uint32(code)
		offset := int32(instruction) << (32 - arm64OffsetBits) >> (32 - arm64OffsetBits - 2)
		return address + uintptr(offset), instruction>>arm64OffsetBits == arm64Call
	}
	return 0, false
}
