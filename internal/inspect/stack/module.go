package stack

import (
	"debug/elf"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"github.com/rankrun/rankrun/internal/base/words"
)

// A module is a program or a library.
type module struct {
	unwinder  *unwinder
	path      string
	name      string
	kind      kind
	isProgram bool
	file      *elfFile // nil if it cannot be read
	hindrance error    // what has kept it, or its debug information, from being read, if that is known

	entries   func() (int, func(int) entry)
	symbols   func() *symbolTable
	debugFile func() *elfFile
	source    func() *source
	runtime   func() uint64
	rows      map[uint64]*row
}

// A kind says whose code a module is.
type kind int

const (
	users kind = iota
	system
	mpi
	unmapped
)

// IsMPILibrary reports whether a file's name is that of an MPI library, or of its bindings.
func IsMPILibrary(name string) bool {
	return words.HasPrefix(name, "libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx")
}

func kindOf(name string) kind {
	switch {
	case IsMPILibrary(name) || strings.Contains(name, "rankrun-recorder"):
		return mpi
	case name == "." || isMPIComponent(name) || isSystemFile(name):
		return system
	}
	return users
}

func newModule(u *unwinder, mapped string, isProgram bool, contents io.ReaderAt) *module {
	m := &module{unwinder: u, path: strings.TrimSuffix(mapped, deleted), isProgram: isProgram, rows: map[uint64]*row{}}
	m.name = path.Base(m.path)
	m.kind = kindOf(m.name)
	if contents != nil {
		m.file = m.parseELF(contents)
	}
	m.entries, m.symbols, m.source = sync.OnceValues(m.index), sync.OnceValue(m.readSymbols), sync.OnceValue(m.readSource)
	m.runtime, m.debugFile = sync.OnceValue(m.findRuntime), sync.OnceValue(m.findDebugFile)
	return m
}

// note keeps an error that the user should hear of.
func (m *module) note(err error) {
	if isHindrance(err) {
		m.hindrance = err
	}
}

// noting is a file whose errors go to its module as well, since most readers of ELF pass over them.
type noting struct {
	io.ReaderAt
	module *module
}

func (n noting) ReadAt(into []byte, offset int64) (int, error) {
	count, err := n.ReaderAt.ReadAt(into, offset)
	n.module.note(err)
	return count, err
}

// gap says why the frames in a module tell less than they might, or is "".
func (m *module) gap() string {
	switch {
	case m.hindrance != nil:
		return fmt.Sprintf("%s cannot be read in full (%v), so stacks may end there or lack lines", m.path, m.hindrance)
	case m.file == nil:
		return m.name + " cannot be read, or has been replaced since it was loaded, so stacks may end there"
	case m.kind == users && m.source().tooBig:
		return fmt.Sprintf("%s has over %d MiB of compressed debug information, so its lines are not read",
			m.name, mostUnpacked>>20)
	}
	return ""
}

// addressOf turns a place in the file into the address that its tables use.
func (m *module) addressOf(offset uint64) uint64 {
	if m.file != nil {
		for _, p := range m.file.Progs {
			if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && offset-p.Off < p.Filesz {
				return offset - p.Off + p.Vaddr
			}
		}
	}
	return offset
}

// cursorAt is empty where the file has no such bytes.
func (m *module) cursorAt(address, size uint64) cursor {
	const largest = 64 << 20
	for _, p := range m.file.Progs {
		if at := address - p.Vaddr; p.Type == elf.PT_LOAD && at < p.Filesz && size <= min(largest, p.Filesz-at) {
			data := make([]byte, size)
			n, _ := p.ReadAt(data, int64(at))
			return cursor{data: data[:n], address: address}
		}
	}
	return cursor{short: true}
}

// row is rowAt, remembered.
func (m *module) row(address uint64) *row {
	if m.file == nil {
		return nil
	}
	r, known := m.rows[address]
	if !known {
		r = m.rowAt(address)
		m.rows[address] = r
	}
	return r
}
