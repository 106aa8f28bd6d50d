package stack

import (
	"fmt"
	"path"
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

func (f rawFrame) isInterpreter() bool {
	return f.module.isPython() && f.module.pythonSymbols().runtime != 0
}

// pythonRuntime returns where the state of the frame's interpreter is in the process.
func (f rawFrame) pythonRuntime() uint64 {
	return f.address - f.offset + f.module.pythonSymbols().runtime
}

// pythonFrames returns a thread's frames of Python code, the innermost first, if it runs an interpreter.
func (p *addressSpace) pythonFrames(t *backtrace) (frames []evidence.Frame, err error) {
	i := slices.IndexFunc(t.frames, rawFrame.isInterpreter)
	if i < 0 {
		return nil, nil
	}
	interpreter := t.frames[i].module
	version, err := interpreter.pythonVersion()
	if err != nil {
		return nil, err
	}
	found, err := pystack.Read(p.memory, t.frames[i].pythonRuntime(), version, p.ownID(t.Tid), t.Tid == p.pid)
	for _, f := range found {
		frames = append(frames, evidence.Frame{Function: f.Function, File: f.File, Line: f.Line})
	}
	return frames, err
}

// pythonHasEnded takes the thread's frames of Python code. After the script, Python waits for its other threads, and
// then runs exit handlers, some of which are Python code too.
func (t *backtrace) pythonHasEnded(python []evidence.Frame) bool {
	finalizes := func(f rawFrame) bool {
		return f.module.isPython() && slices.Contains(f.module.namesAt(f.offset), "Py_FinalizeEx")
	}
	if len(python) > 0 {
		return python[len(python)-1].Function == "_shutdown" || slices.ContainsFunc(t.frames, finalizes)
	}
	return slices.ContainsFunc(t.frames, func(f rawFrame) bool { return f.module.isPython() })
}

func (m *module) pythonVersion() (version pystack.Version, err error) {
	name := strings.TrimPrefix(m.name, "lib")
	if _, err := fmt.Sscanf(name, "python%d.%d", &version.Major, &version.Minor); err != nil {
		return version, fmt.Errorf("the name %s does not tell which Python it is", m.name)
	}
	return version, nil
}

// locateInPython returns the frame of a site that the recorder has noted. It is zero if that is in a library of
// Python's, or cannot be read.
func (p *addressSpace) locateInPython(site uint64) evidence.Frame {
	for _, at := range p.mappings {
		if !words.HasPrefix(path.Base(at.path), "python", "libpython") {
			continue
		}
		m, offset := p.moduleAt(at.start)
		version, err := m.pythonVersion()
		if err != nil || m.pythonSymbols().codeType == 0 {
			continue
		}
		f, err := pystack.Locate(p.memory, version, at.start-offset+m.pythonSymbols().codeType, site)
		if err == nil && !isSystemSource(f.File) {
			return evidence.Frame{Function: f.Function, File: f.File, Line: f.Line}
		}
	}
	return evidence.Frame{}
}

// pythonSymbols are the addresses of an interpreter's state and of its type of code objects. They are 0 in any other
// module.
type pythonSymbols struct{ runtime, codeType uint64 }

func (m *module) findPythonSymbols() (found pythonSymbols) {
	if m.file == nil {
		return found
	}
	symbols, _ := m.file.DynamicSymbols() // A module without them counts as no interpreter.
	for _, s := range symbols {
		switch s.Name {
		case "_PyRuntime":
			found.runtime = s.Value
		case "PyCode_Type":
			found.codeType = s.Value
		}
	}
	return found
}
