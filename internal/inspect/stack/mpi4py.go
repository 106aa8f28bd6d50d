package stack

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file names the method of mpi4py that a thread is in. That module is stripped, but like any extension of
// Python's it has tables in which a pointer to each method's name comes just before the pointer to its function.

func (m *module) isMpi4py() bool { return m.kind == systemModule && strings.HasPrefix(m.name, "MPI.") }

// mpi4pyFrame returns a frame for the outermost method among frames that lies inside any Python code.
func (p *addressSpace) mpi4pyFrame(frames []rawFrame) (frame evidence.Frame, ok bool) {
	if python := slices.IndexFunc(frames, func(f rawFrame) bool { return f.module.isPython() }); python >= 0 {
		frames = frames[:python]
	}
	for _, f := range slices.Backward(frames) {
		if f.module.isMpi4py() && f.module.file != nil {
			if name := p.methodName(f); name != "" {
				return evidence.Frame{Function: name, Module: evidence.Mpi4py}, true
			}
		}
	}
	return frame, false
}

// methodName reads the tables in the process's memory, where the loader has filled in their pointers.
func (p *addressSpace) methodName(f rawFrame) string {
	const maxData, maxName = 4 << 20, 64
	index, section := f.module.index(), f.module.file.Section(".data")
	after := sort.Search(index.count, func(i int) bool { return index.at(i).function > f.offset })
	if after == 0 || section == nil {
		return ""
	}
	function := index.at(after - 1).function
	if name, known := f.module.methods[function]; known {
		return name
	}
	loadBias := f.address - f.offset
	data, text := make([]byte, min(section.Size, maxData)), make([]byte, maxName)
	if !p.read(data, loadBias+section.Addr) {
		return ""
	}
	name := ""
	if at := bytes.Index(data, binary.LittleEndian.AppendUint64(nil, loadBias+function)); at >= wordSize {
		p.read(text, binary.LittleEndian.Uint64(data[at-wordSize:]))
		name, _, _ = strings.Cut(string(text), "\x00")
	}
	// Other tables have the pointer to another function there, whose code is no name.
	isForeign := func(c rune) bool { return c != '_' && (c|' ' < 'a' || c|' ' > 'z') && (c < '0' || c > '9') }
	if len(name) < len("Get") || strings.ContainsFunc(name, isForeign) {
		name = ""
	}
	f.module.methods[function] = name
	return name
}
