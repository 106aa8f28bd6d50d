package stack

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"path"
)

// This file opens ELF files, and finds the separate file that holds a module's debug information.

// An elfFile is a program, a library or its debug information, with the contents that it was parsed from.
type elfFile struct {
	*elf.File
	contents io.ReaderAt
}

// parseELF returns nil unless contents is a 64-bit ELF file for this architecture.
func (m *module) parseELF(contents io.ReaderAt) *elfFile {
	file, err := elf.NewFile(errorRecorder{contents, m})
	if err != nil || file.Machine != elfMachine || file.Class != elf.ELFCLASS64 {
		return nil
	}
	return &elfFile{file, contents}
}

// debugStore is where distributions install separate debug information.
const debugStore = "/usr/lib/debug"

// findDebugFile returns the file into which the module's debug information was split, or nil. As gdb does, it looks
// first by the build id and then by the name in .gnu_debuglink.
func (m *module) findDebugFile() *elfFile {
	file := m.openByBuildID()
	if file == nil {
		file = m.openByDebugLink()
	}
	if file == nil {
		return nil
	}
	return m.parseELF(file)
}

// openDebugFile looks in the module's container, and then on the host.
func (m *module) openDebugFile(name string) (io.ReaderAt, error) {
	if m.container != nil {
		if file, err := m.container.open(name); err == nil {
			return file, nil
		}
	}
	return m.unwinder.files.open(name)
}

func (m *module) openByBuildID() io.ReaderAt {
	const noteHeaderSize = 16
	note := m.smallSection(".note.gnu.build-id")
	if len(note) <= noteHeaderSize+1 {
		return nil
	}
	id := note[noteHeaderSize:]
	file, err := m.openDebugFile(fmt.Sprintf("%s/.build-id/%x/%x.debug", debugStore, id[:1], id[1:]))
	m.recordError(err)
	return file
}

// openByDebugLink returns the first file that has the name and the checksum which the module asks for, or nil.
func (m *module) openByDebugLink() io.ReaderAt {
	const maxFileSize, bufferSize = 4 << 30, 256 << 10
	link := m.smallSection(".gnu_debuglink")
	if len(link) <= crc32.Size {
		return nil
	}
	name, _, _ := bytes.Cut(link, []byte{0})
	wantSum := binary.LittleEndian.Uint32(link[len(link)-crc32.Size:])
	beside := path.Dir(m.path)
	for _, directory := range []string{beside, beside + "/.debug", debugStore + beside} {
		file, err := m.openDebugFile(directory + "/" + string(name))
		if err != nil {
			m.recordError(err)
			continue
		}
		sum := crc32.NewIEEE()
		_, err = io.CopyBuffer(sum, io.NewSectionReader(file, 0, maxFileSize), make([]byte, bufferSize))
		m.recordError(err)
		if err == nil && sum.Sum32() == wantSum {
			return file
		}
	}
	return nil
}

// smallSection returns a section's contents, or nil if it is missing or implausibly large.
func (m *module) smallSection(name string) (data []byte) {
	const maxSize = 4096
	if section := m.file.Section(name); section != nil && section.Size < maxSize {
		data, _ = section.Data()
	}
	return data
}
