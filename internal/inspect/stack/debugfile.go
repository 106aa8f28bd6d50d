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

// An elfFile is a program, a library or its debug information, with the contents that it was parsed from.
type elfFile struct {
	*elf.File
	contents io.ReaderAt
}

// parseELF returns nil for what is not an ELF file of this machine's.
func (m *module) parseELF(contents io.ReaderAt) *elfFile {
	file, err := elf.NewFile(noting{contents, m})
	if err != nil || file.Machine != machine || file.Class != elf.ELFCLASS64 {
		return nil
	}
	return &elfFile{file, contents}
}

// findDebugFile returns the file into which the module's debug information was split, or nil.
func (m *module) findDebugFile() *elfFile {
	const store, noteHeader, largest = "/usr/lib/debug", 16, 4 << 30
	contents := func(name string) (data []byte) {
		if section := m.file.Section(name); section != nil && section.Size < 4096 {
			data, _ = section.Data()
		}
		return data
	}
	open := func(path string) io.ReaderAt {
		file, err := m.unwinder.files.open(path)
		m.note(err)
		return file
	}
	if id := contents(".note.gnu.build-id"); len(id) > noteHeader+1 {
		id = id[noteHeader:]
		if file := open(fmt.Sprintf("%s/.build-id/%x/%x.debug", store, id[:1], id[1:])); file != nil {
			return m.parseELF(file)
		}
	}
	link := contents(".gnu_debuglink")
	if len(link) <= crc32.Size {
		return nil
	}
	name, _, _ := bytes.Cut(link, []byte{0})
	for _, directory := range []string{path.Dir(m.path), path.Dir(m.path) + "/.debug", store + path.Dir(m.path)} {
		file := open(directory + "/" + string(name))
		if file == nil {
			continue
		}
		sum := crc32.NewIEEE()
		_, err := io.CopyBuffer(sum, io.NewSectionReader(file, 0, largest), make([]byte, 256<<10))
		m.note(err)
		if err == nil && sum.Sum32() == binary.LittleEndian.Uint32(link[len(link)-crc32.Size:]) {
			return m.parseELF(file)
		}
	}
	return nil
}
