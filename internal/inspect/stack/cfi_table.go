package stack

import (
	"cmp"
	"debug/elf"
	"slices"
	"sort"
)

// This file finds a function's unwind information in a module's .eh_frame section. That section holds a frame
// description entry (FDE) for each function. An FDE refers to a common information entry (CIE), which many share.

// An fdeIndex lists a module's FDEs in the order of their functions' addresses.
type fdeIndex struct {
	count int
	at    func(i int) indexEntry
}

// An indexEntry holds the address of a function and that of its FDE.
type indexEntry struct{ function, fde uint64 }

// readIndex uses the table that the linker has left in .eh_frame_hdr. Some static programs have none, and then it
// builds one from .eh_frame.
func (m *module) readIndex() fdeIndex {
	for _, segment := range m.file.Progs {
		if segment.Type != elf.PT_GNU_EH_FRAME {
			continue
		}
		if index, ok := m.linkerIndex(segment); ok {
			return index
		}
	}
	return m.buildIndex()
}

func (m *module) linkerIndex(segment *elf.Prog) (index fdeIndex, ok bool) {
	const entrySize = 8
	c := m.cursorAt(segment.Vaddr, segment.Filesz)
	c.byte() // the version
	sectionEncoding, countEncoding, tableEncoding := c.byte(), c.byte(), c.byte()
	c.pointer(sectionEncoding) // the address of .eh_frame
	count := c.pointer(countEncoding)
	if tableEncoding != peDataRel|peSdata4 || count > uint64(len(c.data)/entrySize) {
		return index, false
	}
	at := func(i int) indexEntry {
		pair := cursor{data: c.data[entrySize*i:]}
		return indexEntry{function: segment.Vaddr + pair.signed(4), fde: segment.Vaddr + pair.signed(4)}
	}
	return fdeIndex{int(count), at}, true
}

func (m *module) buildIndex() fdeIndex {
	var entries []indexEntry
	if section := m.file.Section(".eh_frame"); section != nil {
		for c := m.cursorAt(section.Addr, section.Size); len(c.data) > 0; {
			if f, ok := m.readFDE(c.address); ok {
				entries = append(entries, indexEntry{function: f.start, fde: c.address})
			}
			c.take(c.unsigned(lengthSize))
		}
	}
	slices.SortFunc(entries, func(a, b indexEntry) int { return cmp.Compare(a.function, b.function) })
	return fdeIndex{len(entries), func(i int) indexEntry { return entries[i] }}
}

// An fde is a frame description entry, together with the fields of its CIE.
type fde struct {
	start, size     uint64 // of the function
	codeAlignment   uint64 // the factor of advances of the location
	dataAlignment   int64  // the factor of offsets
	returnRegister  uint64
	encoding        byte // of its pointers
	signal          bool // the function is the trampoline to which a signal handler returns
	cieInstructions cursor
	instructions    cursor
}

// lengthSize is the size of the length with which each CIE and FDE begins.
const lengthSize = 4

// entryBody returns what follows the length of the CIE or FDE at address.
func (m *module) entryBody(address uint64) cursor {
	length := m.cursorAt(address, lengthSize)
	return m.cursorAt(address+lengthSize, length.unsigned(lengthSize))
}

// readFDE reports false if the entry at address is a CIE, or is damaged.
func (m *module) readFDE(address uint64) (f fde, ok bool) {
	body := m.entryBody(address)
	distanceToCIE := body.unsigned(4)
	if distanceToCIE == 0 {
		return f, false
	}
	f, augmented := parseCIE(m.entryBody(address + lengthSize - distanceToCIE))
	f.start = body.pointer(f.encoding)
	f.size = body.pointer(f.encoding & peFormatMask)
	if augmented {
		body.block() // Only exception handling needs the augmentation data.
	}
	f.instructions = body
	return f, !f.cieInstructions.failed && !body.failed && f.returnRegister < registerCount
}

// parseCIE returns the fields that an FDE takes from its CIE, and whether the FDE has augmentation data.
func parseCIE(c cursor) (f fde, augmented bool) {
	c.take(4) // the id, which is zero
	version := c.byte()
	augmentation := c.text()
	f.codeAlignment = c.uleb()
	f.dataAlignment = c.sleb()
	if version == 1 {
		f.returnRegister = uint64(c.byte())
	} else {
		f.returnRegister = c.uleb()
	}
	var extra cursor
	for _, letter := range augmentation {
		switch letter {
		case 'z': // The data for the letters that follow comes in one block.
			extra.data = c.block()
		case 'R':
			f.encoding = extra.byte()
		case 'P': // The personality routine is skipped.
			extra.pointer(extra.byte())
		case 'L': // The encoding of the language's own data is skipped.
			extra.byte()
		case 'S':
			f.signal = true
		}
	}
	f.cieInstructions = c
	return f, augmentation != ""
}

// computeRow returns the row for an address. It returns nil if no FDE covers the address, or if the FDE is damaged.
func (m *module) computeRow(address uint64) *row {
	index := m.index()
	i := sort.Search(index.count, func(i int) bool { return index.at(i).function > address })
	if i == 0 {
		return nil
	}
	f, ok := m.readFDE(index.at(i - 1).fde)
	if !ok || address-f.start >= f.size {
		return nil
	}
	p := &cfiProgram{fde: f, location: f.start, until: address}
	p.row = row{returnRegister: f.returnRegister, signal: f.signal}
	valid := p.run(&f.cieInstructions)
	p.initialRow = p.row
	valid = valid && p.run(&f.instructions)
	if !valid {
		return nil
	}
	return &p.row
}

// row returns what computeRow does, from a cache.
func (m *module) row(address uint64) *row {
	if m.file == nil {
		return nil
	}
	r, known := m.rows[address]
	if !known {
		r = m.computeRow(address)
		m.rows[address] = r
	}
	return r
}
