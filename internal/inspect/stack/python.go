package stack

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/inspect/pystack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file finds a Python interpreter on a native stack, and has package pystack read its frames.

func (m *module) isPython() bool {
	return m.kind == systemModule && words.HasPrefix(m.name, "python", "libpython")
}

// pythonFrames returns a thread's frames of Python code, the innermost first, if it runs an interpreter.
func (p *addressSpace) pythonFrames(t *backtrace) (frames []evidence.Frame, err error) {
	isInterpreter := func(f rawFrame) bool { return f.module.isPython() && f.module.pythonRuntime() != 0 }
	i := slices.IndexFunc(t.frames, isInterpreter)
	if i < 0 {
		return nil, nil
	}
	interpreter := t.frames[i].module
	var version pystack.Version
	name := strings.TrimPrefix(interpreter.name, "lib")
	if _, err := fmt.Sscanf(name, "python%d.%d", &version.Major, &version.Minor); err != nil {
		return nil, fmt.Errorf("the name %s does not tell which Python it is", interpreter.name)
	}
	loadBias := t.frames[i].address - t.frames[i].offset
	found, err := pystack.Read(p.memory, loadBias+interpreter.pythonRuntime(), version, t.Tid, t.Tid == p.pid)
	for _, f := range found {
		frames = append(frames, evidence.Frame{Function: f.Function, File: f.File, Line: f.Line})
	}
	return frames, err
}

// findPythonRuntime returns the address of the interpreter's state, or 0.
func (m *module) findPythonRuntime() uint64 {
	if m.file == nil {
		return 0
	}
	symbols, _ := m.file.DynamicSymbols() // A module without them counts as no interpreter.
	if i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "_PyRuntime" }); i >= 0 {
		return symbols[i].Value
	}
	return 0
}
