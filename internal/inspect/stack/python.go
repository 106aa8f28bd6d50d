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

func (m *module) isPython() bool {
	return m.kind == system && words.HasPrefix(m.name, "python", "libpython")
}

// pythonFrames returns a thread's frames of Python code, the innermost first, if it runs an interpreter.
func (p *addressSpace) pythonFrames(t *backtrace) (frames []evidence.Frame, err error) {
	i := slices.IndexFunc(t.sites, func(s site) bool { return s.module.isPython() && s.module.runtime() != 0 })
	if i < 0 {
		return nil, nil
	}
	s := t.sites[i]
	var version pystack.Version
	if _, err := fmt.Sscanf(strings.TrimPrefix(s.module.name, "lib"), "python%d.%d", &version.Major, &version.Minor); err != nil {
		return nil, fmt.Errorf("the name %s does not tell which Python it is", s.module.name)
	}
	found, err := pystack.Read(p.memory, s.address-s.offset+s.module.runtime(), version, t.Tid, t.Tid == p.pid)
	for _, f := range found {
		frames = append(frames, evidence.Frame{Function: f.Function, File: f.File, Line: f.Line})
	}
	return frames, err
}

// findRuntime returns the address of the interpreter's state, or 0.
func (m *module) findRuntime() uint64 {
	if m.file == nil {
		return 0
	}
	symbols, _ := m.file.DynamicSymbols() // then it is not found
	if i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "_PyRuntime" }); i >= 0 {
		return symbols[i].Value
	}
	return 0
}
