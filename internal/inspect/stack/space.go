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

// An addressSpace is a process as the unwinder sees it: its memory, and the modules that it has loaded.
type addressSpace struct {
	*unwinder
	pid      int
	memory   io.ReaderAt
	program  string // as the mappings name it
	mappings []mapping
}

func (p *addressSpace) read(into []byte, address uint64) bool {
	_, err := p.memory.ReadAt(into, int64(address))
	return err == nil
}

func (p *addressSpace) word(address uint64) (uint64, bool) {
	var word [8]byte
	ok := p.read(word[:], address)
	return binary.LittleEndian.Uint64(word[:]), ok
}

// moduleAt never returns nil.
func (p *addressSpace) moduleAt(address uint64) (m *module, offset uint64) {
	i := sort.Search(len(p.mappings), func(i int) bool { return p.mappings[i].end > address })
	if i == len(p.mappings) || address < p.mappings[i].start {
		return &module{kind: unmapped}, 0
	}
	m = p.moduleOf(p.mappings[i])
	return m, m.addressOf(address - p.mappings[i].start + p.mappings[i].offset)
}

func (p *addressSpace) moduleOf(at mapping) *module {
	m := p.modules[at.identity]
	if m == nil {
		contents, err := p.contents(at)
		m = newModule(p.unwinder, at.path, at.path == p.program, contents)
		m.note(err)
		p.modules[at.identity] = m
	}
	return m
}

// contents opens the file of a mapping. It fails for one that has been replaced since it was loaded.
func (p *addressSpace) contents(at mapping) (io.ReaderAt, error) {
	if at.path == "[vdso]" { // the module outlasts this process's descriptor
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
	isNamed := strings.HasPrefix(at.path, "/") && !strings.HasSuffix(at.path, deleted)
	if isNamed && !strings.HasPrefix(at.path, "/dev/zero") {
		paths = append(paths, fmt.Sprintf("/proc/%d/root%s", p.pid, at.path), at.path)
	}
	failure := fs.ErrNotExist
	for _, path := range append(paths, fmt.Sprintf("/proc/%d/map_files/%x-%x", p.pid, at.start, at.end)) {
		file, err := p.files.open(path)
		if err == nil {
			return file, nil
		}
		if isHindrance(err) {
			failure = err
		}
	}
	return nil, failure
}
