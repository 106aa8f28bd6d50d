package stack

import (
	"debug/elf"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"
)

// This file holds a module: a program or library, whose tables are each read when they are first needed.

// A module is a program or a library.
type module struct {
	unwinder  *unwinder
	path      string
	container *container // nil if it is in none
	name      string
	kind      moduleKind
	isProgram bool
	file      *elfFile // nil if it cannot be read
	readError error    // what has kept it, or its debug information, from being read, if that is reportable

	// Each of these reads the file at its first call, and keeps the result.
	index         func() fdeIndex
	symbols       func() *symbolTable
	debugFile     func() *elfFile
	source        func() *source
	pythonSymbols func() pythonSymbols

	rows    map[uint64]*row   // by address
	methods map[uint64]string // of mpi4py, by the addresses of their functions
}

// newModule takes the path as /proc/PID/maps has it. contents is nil if the file could not be opened.
func newModule(u *unwinder, mapped string, isProgram bool, contents io.ReaderAt) *module {
	m := &module{unwinder: u, isProgram: isProgram, rows: map[uint64]*row{}, methods: map[uint64]string{}}
	m.path = strings.TrimSuffix(mapped, deletedSuffix)
	m.name = path.Base(m.path)
	m.kind = kindOf(m.name)
	if contents != nil {
		m.file = m.parseELF(contents)
	}
	m.index = sync.OnceValue(m.readIndex)
	m.symbols = sync.OnceValue(m.readSymbols)
	m.debugFile = sync.OnceValue(m.findDebugFile)
	m.source = sync.OnceValue(m.loadSource)
	m.pythonSymbols = sync.OnceValue(m.findPythonSymbols)
	return m
}

// recordError keeps an error for gap, if it is worth reporting to the user.
func (m *module) recordError(err error) {
	if isReportable(err) {
		m.readError = err
	}
}

// An errorRecorder is a file that records its errors in its module, because most readers of ELF ignore them.
type errorRecorder struct {
	io.ReaderAt
	module *module
}

func (n errorRecorder) ReadAt(into []byte, offset int64) (int, error) {
	count, err := n.ReaderAt.ReadAt(into, offset)
	n.module.recordError(err)
	return count, err
}

// gap says why the frames in a module tell less than they might, or is "".
func (m *module) gap() string {
	switch {
	case m.readError != nil:
		return fmt.Sprintf("%s cannot be read in full (%v), so stacks may end there or lack lines", m.path, m.readError)
	case m.file == nil:
		return m.name + " cannot be read, or has been replaced since it was loaded, so stacks may end there"
	case m.kind == userModule && m.source().tooBig:
		return fmt.Sprintf("%s has over %d MiB of compressed debug information, so its lines are not read",
			m.name, maxUncompressed>>20)
	}
	return ""
}

// addressOf turns an offset in the file into the address that the module's tables use.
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

// cursorAt reads size bytes at an address of the module. The cursor has failed if the file has no such bytes.
func (m *module) cursorAt(address, size uint64) cursor {
	const maxSize = 64 << 20
	for _, p := range m.file.Progs {
		at := address - p.Vaddr
		if p.Type == elf.PT_LOAD && at < p.Filesz && size <= min(maxSize, p.Filesz-at) {
			data := make([]byte, size)
			n, _ := p.ReadAt(data, int64(at))
			return cursor{data: data[:n], address: address}
		}
	}
	return cursor{failed: true}
}
