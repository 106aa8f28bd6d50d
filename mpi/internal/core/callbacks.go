package core

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"sort"
	"strings"
	"unsafe"
)

// This file finds out whether the program may have left a function for the runtime to start later, as time.AfterFunc
// does. No dump of the goroutines shows such a function, and it might call MPI. The runtime does not list its timers,
// so the program's machine code is searched for a call that sets one.

// isStarter takes the name of a function. This file must not use any of them as a value, since it looks for that too.
func isStarter(name string) bool {
	return slices.Contains([]string{
		"time.AfterFunc", "context.AfterFunc", "runtime.SetFinalizer", "runtime.AddCleanup[...]",
	}, name)
}

// hasCalledC reports whether the program has called C code, which may have started a thread that will call back. The
// runtime makes one such call itself.
func hasCalledC() bool { return runtime.NumCgoCall() > 1 }

// mayStartGoroutinesLater reports whether any code outside the standard library and this package calls a starter, or
// whether any code has one as a value. It is true where that cannot be found out.
func mayStartGoroutinesLater() bool {
	text, start := programText(reflect.ValueOf(mayStartGoroutinesLater).UnsafePointer())
	stdlib, foundOwn := stdlibDirectory(), false
	starters := map[uintptr]bool{} // of every address that seems to be called
	for at := range text {
		target, isCall := callTarget(text[at:], start+uintptr(at))
		if !isCall || target-start >= uintptr(len(text)) {
			continue
		}
		if _, isKnown := starters[target]; !isKnown {
			called := runtime.FuncForPC(target)
			starters[target] = called.Entry() == target && isStarter(called.Name())
		}
		if !starters[target] {
			continue
		}
		// Entry is that of the function into which the caller may have been inlined.
		caller := runtime.FuncForPC(runtime.FuncForPC(start + uintptr(at)).Entry())
		file, _ := caller.FileLine(caller.Entry())
		switch frame := (stackFrame{Function: caller.Name(), File: file}); {
		case strings.HasPrefix(frame.Function, mpiPath()+"/internal/"):
			foundOwn = true
		case !frame.isInStdlib(stdlib):
			return true
		}
	}
	// This package makes such calls itself. If the search has missed those, it cannot be trusted.
	return !foundOwn || hasValueOf(starters)
}

// hasValueOf reports whether the program's constant data may hold the address of a starter. The linker puts it there
// for each function that is used as a value.
func hasValueOf(starters map[uintptr]bool) bool {
	program, errName := os.Executable()
	mappings, errMaps := os.ReadFile("/proc/self/maps")
	memory, errMemory := os.Open("/proc/self/mem")
	if errName != nil || errMaps != nil || errMemory != nil {
		return true
	}
	defer memory.Close()
	hasRead := false
	for line := range strings.Lines(string(mappings)) {
		var from, to int64
		if _, err := fmt.Sscanf(line, "%x-%x r--p", &from, &to); err != nil || !strings.Contains(line, program) {
			continue
		}
		data := make([]byte, to-from)
		if _, err := memory.ReadAt(data, from); err != nil {
			return true
		}
		hasRead = true
		for address, is := range starters {
			if is && bytes.Contains(data, binary.NativeEndian.AppendUint64(nil, uint64(address))) {
				return true
			}
		}
	}
	return !hasRead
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
