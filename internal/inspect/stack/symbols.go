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

// A symbolTable is a module's functions. A large program has tens of megabytes of names, so only those that are asked
// for are read.
type symbolTable struct {
	functions []symbol // by address
	texts     *elf.Section
	names     map[uint32]string
}

type symbol struct {
	address    uint64
	size, name uint32 // the name is an offset into texts
}

// readSymbols never returns nil.
func (m *module) readSymbols() *symbolTable {
	file := m.file
	section := file.SectionByType(elf.SHT_SYMTAB)
	if section == nil && m.kind == users && m.debugFile() != nil {
		file = m.debugFile()
		section = file.SectionByType(elf.SHT_SYMTAB)
	}
	if section == nil {
		file = m.file
		section = file.SectionByType(elf.SHT_DYNSYM)
	}
	if section == nil || int(section.Link) >= len(file.Sections) { // a static program that is stripped has neither
		return &symbolTable{}
	}
	t := &symbolTable{texts: file.Sections[section.Link], names: map[uint32]string{}}
	entries, order := bufio.NewReaderSize(section.Open(), 64<<10), binary.LittleEndian
	for entry := make([]byte, elf.Sym64Size); ; {
		if _, err := io.ReadFull(entries, entry); err != nil {
			break
		}
		// The fields are those of elf.Sym64.
		if elf.ST_TYPE(entry[4]) == elf.STT_FUNC && elf.SectionIndex(order.Uint16(entry[6:])) != elf.SHN_UNDEF {
			t.functions = append(t.functions, symbol{order.Uint64(entry[8:]), order.Uint32(entry[16:]), order.Uint32(entry)})
		}
	}
	slices.SortFunc(t.functions, func(a, b symbol) int { return cmp.Compare(a.address, b.address) })
	return t
}

// nameOf leaves out the symbol's version.
func (t *symbolTable) nameOf(s symbol) string {
	const longest = 16 << 10
	name, known := t.names[s.name]
	if !known && t.texts.ReaderAt != nil {
		text := make([]byte, longest)
		n, _ := t.texts.ReadAt(text, int64(s.name)) // the section may end sooner
		text, _, _ = bytes.Cut(text[:n], []byte{0})
		name, _, _ = strings.Cut(string(text), "@")
		t.names[s.name] = name
	}
	return name
}

// namesAt returns all names of the function that holds an address.
func (m *module) namesAt(address uint64) (names []string) {
	if m.file == nil {
		return nil
	}
	table := m.symbols()
	symbols := table.functions
	end := sort.Search(len(symbols), func(i int) bool { return symbols[i].address > address })
	for i := end - 1; i >= 0 && symbols[i].address == symbols[end-1].address; i-- {
		if address-symbols[i].address < uint64(symbols[i].size) { // or stripped code would get its neighbour's name
			names = append(names, table.nameOf(symbols[i]))
		}
	}
	// The plainest comes first.
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return names
}
