package stack

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const fuzzedSource = `
static inline int inner(volatile int *p) { return p[1] * *p; }
int PMPI_Recv(int n) { volatile int a[n]; _Alignas(64) volatile int b = n; return inner(a) + inner(&b); }
int outer(int n) { return n ? PMPI_Recv(n) + outer(n - 1) * n : 1; }`

// Each three bytes of damage give an offset in a small library and a new byte for it. The library's instructions are
// then unwound and named.
func FuzzModule(f *testing.F) {
	path := filepath.Join(f.TempDir(), "library")
	cmd := exec.Command("gcc", "-g", "-O1", "-shared", "-fPIC", "-nostdlib",
		"-Wl,--build-id=none,-z,noseparate-code,-z,norelro", "-o", path, "-xc", "-")
	cmd.Stdin = strings.NewReader(fuzzedSource)
	output, errBuild := cmd.CombinedOutput()
	sound, err := os.ReadFile(path)
	if errBuild != nil || err != nil {
		f.Fatalf("%v, %v\n%s", errBuild, err, output)
	}
	file := newModule(newUnwinder(), path, true, bytes.NewReader(sound)).file
	code, info := file.Section(".text"), file.Section(".debug_info")
	f.Add(append(binary.BigEndian.AppendUint16(nil, uint16(info.Offset+info.Size-1)), 0x80), []byte{})
	f.Add([]byte{}, []byte{})
	f.Add([]byte{0, 56, 1}, binary.LittleEndian.AppendUint64(make([]byte, 8), code.Addr+9))
	f.Fuzz(func(t *testing.T, damage, top []byte) {
		image := slices.Clone(sound)
		for rest := damage; len(rest) >= 3; rest = rest[3:] {
			image[int(binary.BigEndian.Uint16(rest))%len(image)] = rest[2]
		}
		u := newUnwinder()
		m := newModule(u, path, true, bytes.NewReader(image))
		if m.file != nil && cmp.Or(m.file.Section(".gnu_debuglink"), m.file.Section(".note.gnu.build-id")) != nil {
			return // these name files to open
		}
		u.modules = map[string]*module{"": m}
		p := &addressSpace{unwinder: u, memory: bytes.NewReader(top), mappings: []mapping{{end: uint64(len(image))}}}
		for pc := code.Addr; pc < code.Addr+code.Size; pc += 7 {
			c := &backtrace{addressSpace: p}
			c.capture = capture{Request: Request{Inner: true}, PC: pc, Known: allRegisters}
			c.unwind()
			v := p.view(c)
			unnamed := len(damage) == 0 && !v.InMPI && v.Location.Line == 0
			if len(c.frames) == 0 || len(c.frames) > maxFrames || unnamed {
				t.Fatalf("at %#x there are %d frames: %+v", pc, len(c.frames), v)
			}
		}
	})
}

// The instructions of a table are run with no file around them, which reaches more of them.
func FuzzUnwindTables(f *testing.F) {
	f.Add([]byte{
		cfaDefCFA, stackPointer, 8, cfaOffset | returnAddress, 1, cfaAdvanceLoc | 1, cfaDefCFAOffset, 16,
		cfaOffset | framePointer, 2, cfaRememberState, cfaRestoreState,
	})
	f.Add([]byte{ // the table of a PLT stub
		cfaDefCFAExpression, 11, opBreg0 + stackPointer, 8, opBreg0 + returnAddress, 0,
		opLit0 + 15, opAnd, opLit0 + 11, opGe, opLit0 + 3, opShl, opPlus,
		cfaExpression, framePointer, 2, opBreg0 + framePointer, 0,
	})
	f.Fuzz(func(t *testing.T, instructions []byte) {
		p := newTestProgram(64)
		valid := p.run(&cursor{data: instructions})
		if !valid {
			return
		}
		c := &backtrace{addressSpace: &addressSpace{memory: bytes.NewReader(make([]byte, 256))}}
		r := registers{pc: 1, known: allRegisters}
		caller, ok := c.caller(&r, &p.row)
		if ok && caller.pc == r.pc && caller.values[stackPointer] == r.values[stackPointer] {
			t.Fatalf("a frame is its own caller, by %+v", p.row)
		}
	})
}
