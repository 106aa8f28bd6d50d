package stack

import (
	"bufio"
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
	"sort"
	"strings"
)

// This file looks up the function that holds an address in a module's ELF symbols.

// A symbolTable is a module's functions. A large program has tens of megabytes of names, so only those that are asked
// for are read.
type symbolTable struct {
	functions   []symbol // by address
	nameSection *elf.Section
	names       map[uint32]string
}

type symbol struct {
	address    uint64
	size, name uint32 // the name is an offset into nameSection
}

// readSymbols reads the full symbol table, from the module or else from its debug file. Failing that, it reads the
// dynamic one. A static program that is stripped has neither, and gets an empty table.
func (m *module) readSymbols() *symbolTable {
	file := m.file
	section := file.SectionByType(elf.SHT_SYMTAB)
	if section == nil && m.kind == userModule && m.debugFile() != nil {
		file = m.debugFile()
		section = file.SectionByType(elf.SHT_SYMTAB)
	}
	if section == nil {
		file = m.file
		section = file.SectionByType(elf.SHT_DYNSYM)
	}
	if section == nil || int(section.Link) >= len(file.Sections) {
		return &symbolTable{}
	}
	t := &symbolTable{nameSection: file.Sections[section.Link], names: map[uint32]string{}}
	entries := bufio.NewReaderSize(section.Open(), 64<<10)
	for entry := make([]byte, elf.Sym64Size); ; {
		if _, err := io.ReadFull(entries, entry); err != nil {
			break
		}
		if s, ok := parseFunctionSymbol(entry); ok {
			t.functions = append(t.functions, s)
		}
	}
	slices.SortFunc(t.functions, func(a, b symbol) int { return cmp.Compare(a.address, b.address) })
	return t
}

// parseFunctionSymbol decodes an elf.Sym64, and reports whether it defines a function.
func parseFunctionSymbol(entry []byte) (s symbol, ok bool) {
	const nameAt, infoAt, sectionAt, valueAt, sizeAt = 0, 4, 6, 8, 16
	order := binary.LittleEndian
	s.address = order.Uint64(entry[valueAt:])
	s.size = order.Uint32(entry[sizeAt:])
	s.name = order.Uint32(entry[nameAt:])
	isDefined := elf.SectionIndex(order.Uint16(entry[sectionAt:])) != elf.SHN_UNDEF
	return s, isDefined && elf.ST_TYPE(entry[infoAt]) == elf.STT_FUNC
}

// nameOf returns a symbol's name without its version.
func (t *symbolTable) nameOf(s symbol) string {
	const maxNameLength = 16 << 10
	name, known := t.names[s.name]
	if !known && t.nameSection.ReaderAt != nil {
		text := make([]byte, maxNameLength)
		n, _ := t.nameSection.ReadAt(text, int64(s.name)) // A short read is normal near the section's end.
		text, _, _ = bytes.Cut(text[:n], []byte{0})
		name, _, _ = strings.Cut(string(text), "@")
		t.names[s.name] = name
	}
	return name
}

// namesAt returns all names of the function that holds an address, the shortest first.
func (m *module) namesAt(address uint64) (names []string) {
	if m.file == nil {
		return nil
	}
	table := m.symbols()
	symbols := table.functions
	end := sort.Search(len(symbols), func(i int) bool { return symbols[i].address > address })
	for i := end - 1; i >= 0 && symbols[i].address == symbols[end-1].address; i-- {
		// Without the check of the size, stripped code would get the name of the function before it.
		if address-symbols[i].address < uint64(symbols[i].size) {
			names = append(names, table.nameOf(symbols[i]))
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return names
}
