package stack

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"sort"
	"strings"
	"syscall"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file gives the unwinder a process's memory, and finds the module that is mapped at an address.

// An addressSpace is a process as the unwinder sees it: its memory, and the modules that it has loaded.
type addressSpace struct {
	*unwinder
	pid      int
	memory   io.ReaderAt
	program  string // as the mappings name it
	mappings []mapping

	hasOwnMounts bool
	kept         map[string]string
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

// ownID returns the id that a thread has in the process's own tables.
func (p *addressSpace) ownID(tid int) int {
	if !p.hasOwnMounts {
		return tid
	}
	return proc.InnerID(p.pid, tid)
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
	if m := p.modules[at.identity]; m != nil {
		p.reachThrough(m)
		return m
	}
	shared := p.identityInImage(at)
	m := p.modules[shared]
	if m == nil {
		var in *container
		if p.hasOwnMounts {
			in = &container{p.files, p.pid}
		}
		contents, err := p.openMapped(at, in)
		m = newModule(p.unwinder, at.path, at.path == p.program, contents)
		m.container = in
		m.recordError(err)
	}
	p.modules[at.identity], p.modules[shared] = m, m
	p.reachThrough(m)
	return m
}

// reachThrough has a module's files read through this process, since the one that first had it may have ended.
func (p *addressSpace) reachThrough(m *module) {
	if m.container != nil && p.hasOwnMounts {
		m.container.pid = p.pid
	}
}

// identityInImage returns an identity that a file has in all containers of its image, so that it is read only once.
func (p *addressSpace) identityInImage(at mapping) string {
	if !p.hasOwnMounts {
		return at.identity
	}
	if lasting := p.kept[at.path]; lasting != "" {
		return lasting
	}
	info, err := p.stat(p.pathInProcess(at.path))
	if err != nil {
		return at.identity
	}
	return fmt.Sprint(imageFileOf(at.path, info))
}

// isOnHost reports whether a mapping's path names its file outside any container too. The host may well have another
// build at the same path.
func (p *addressSpace) isOnHost(at mapping) bool {
	if !p.hasOwnMounts {
		return true
	}
	info, err := p.stat(at.path)
	return err == nil && info.Sys().(*syscall.Stat_t).Ino == at.inode
}

// openMapped opens the file of a mapping, by the first of several paths that works. It usually fails for a library that
// has been replaced since it was loaded.
func (p *addressSpace) openMapped(at mapping, in *container) (io.ReaderAt, error) {
	if at.path == "[vdso]" {
		// The image is copied, because the module outlasts the descriptor of this process's memory.
		image := make([]byte, at.end-at.start)
		p.read(image, at.start)
		return bytes.NewReader(image), nil
	}
	var paths []string
	if lasting := p.kept[at.path]; lasting != "" { // It comes first, because the others end with the container.
		paths = append(paths, lasting)
	} else if in != nil && !p.isOnHost(at) {
		if file, err := in.open(at.path); err == nil {
			return file, nil
		}
	}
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
		paths = append(paths, p.pathInProcess(at.path))
		if p.isOnHost(at) {
			paths = append(paths, at.path)
		}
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
