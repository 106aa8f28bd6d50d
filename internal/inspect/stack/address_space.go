package stack

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"sort"
	"strings"
)

// This file gives the unwinder a process's memory, and finds the module that is mapped at an address.

// An addressSpace is a process as the unwinder sees it: its memory, and the modules that it has loaded.
type addressSpace struct {
	*unwinder
	pid      int
	memory   io.ReaderAt
	program  string // as the mappings name it
	mappings []mapping
}

// wordSize is the size of an address.
const wordSize = 8

func (p *addressSpace) read(into []byte, address uint64) bool {
	_, err := p.memory.ReadAt(into, int64(address))
	return err == nil
}

func (p *addressSpace) word(address uint64) (uint64, bool) {
	var word [wordSize]byte
	ok := p.read(word[:], address)
	return binary.LittleEndian.Uint64(word[:]), ok
}

// moduleAt returns the module that holds an address, and the address as that module's tables have it. Where nothing is
// mapped, it returns an empty module of the kind noModule.
func (p *addressSpace) moduleAt(address uint64) (m *module, offset uint64) {
	i := sort.Search(len(p.mappings), func(i int) bool { return p.mappings[i].end > address })
	if i == len(p.mappings) || address < p.mappings[i].start {
		return &module{kind: noModule}, 0
	}
	m = p.loadModule(p.mappings[i])
	return m, m.addressOf(address - p.mappings[i].start + p.mappings[i].offset)
}

// loadModule opens the module of a mapping, unless that has been done for any process.
func (p *addressSpace) loadModule(at mapping) *module {
	m := p.modules[at.identity]
	if m == nil {
		contents, err := p.openMapped(at)
		m = newModule(p.unwinder, at.path, at.path == p.program, contents)
		m.recordError(err)
		p.modules[at.identity] = m
	}
	return m
}

// openMapped opens the file of a mapping, by the first of several paths that works. It usually fails for a library that
// has been replaced since it was loaded.
func (p *addressSpace) openMapped(at mapping) (io.ReaderAt, error) {
	if at.path == "[vdso]" {
		// The image is copied, because the module outlasts the descriptor of this process's memory.
		image := make([]byte, at.end-at.start)
		p.read(image, at.start)
		return bytes.NewReader(image), nil
	}
	var paths []string
	if at.path == p.program {
		paths = append(paths, fmt.Sprintf("/proc/%d/exe", p.pid))
	}
	for part, path := range p.Aliases {
		if strings.Contains(at.path, part) {
			paths = append(paths, path)
		}
	}
	isNamed := strings.HasPrefix(at.path, "/") && !strings.HasSuffix(at.path, deletedSuffix)
	if isNamed && !strings.HasPrefix(at.path, "/dev/zero") {
		paths = append(paths, fmt.Sprintf("/proc/%d/root%s", p.pid, at.path), at.path)
	}
	failure := fs.ErrNotExist
	for _, path := range append(paths, fmt.Sprintf("/proc/%d/map_files/%x-%x", p.pid, at.start, at.end)) {
		file, err := p.files.open(path)
		if err == nil {
			return file, nil
		}
		if isReportable(err) {
			failure = err
		}
	}
	return nil, failure
}
