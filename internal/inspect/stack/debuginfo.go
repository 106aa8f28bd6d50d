package stack

import (
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"sort"

	"golang.org/x/sys/unix"
)

// mostUnpacked bounds the compressed debug information of one module, which must be held in memory whole.
const mostUnpacked = 256 << 20

var errTooBig = errors.New("the debug information is too large")

// A debugInfo is a file's DWARF sections. A program may have gigabytes of them, of which a stack needs a few compiled
// files, or units. So large sections are mapped and not read, and package dwarf is shown one unit at a time.
type debugInfo struct {
	sections map[string][]byte // by name, less ".debug_"
	mappings [][]byte
	blank    []byte        // as long as the section of strings, and all zero
	units    []*unitHeader // those found so far, in order
	next     uint64        // where the one after them begins
}

// A unitHeader is where a unit lies in .debug_info, and what has been read of it.
type unitHeader struct {
	start, end uint64
	root       dwarf.Offset // of its first entry
	ranges     [][2]uint64  // of its code
	hasRanges  bool         // they have been read
	data       *dwarf.Data
	unit       *unit
}

func openDebugInfo(file *elfFile) (*debugInfo, error) {
	d, unpacked := &debugInfo{sections: map[string][]byte{}}, uint64(0)
	var sections []*elf.Section
	for _, name := range []string{"abbrev", "info", "line", "ranges", "str", "addr", "line_str", "str_offsets", "rnglists"} {
		if section := file.Section(".debug_" + name); section != nil && section.Type != elf.SHT_NOBITS {
			sections = append(sections, section)
		}
	}
	for _, section := range sections {
		if section.Flags&elf.SHF_COMPRESSED != 0 {
			unpacked += min(section.Size, mostUnpacked+1)
		}
	}
	if unpacked > mostUnpacked {
		return nil, errTooBig
	}
	for _, section := range sections {
		data, err := d.load(file, section)
		if err != nil {
			return nil, err
		}
		d.sections[section.Name[len(".debug_"):]] = data
	}
	return d, nil
}

// load returns a section's bytes, which may be changed.
func (d *debugInfo) load(file *elfFile, section *elf.Section) ([]byte, error) {
	const small = 256 << 10
	if section.Flags&elf.SHF_COMPRESSED != 0 {
		data := make([]byte, section.Size)
		_, err := io.ReadFull(section.Open(), data)
		return data, err
	}
	opened, isFile := file.contents.(*timedFile)
	if !isFile || section.Size < small {
		return section.Data()
	}
	if _, err := section.ReadAt(make([]byte, 1), int64(section.Size-1)); err != nil { // past its end, a mapping faults
		return nil, err
	}
	skew := section.Offset % uint64(os.Getpagesize())
	mapping, err := unix.Mmap(int(opened.file.Fd()), int64(section.Offset-skew), int(skew+section.Size),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	d.mappings = append(d.mappings, mapping)
	return mapping[skew:], nil
}

// release gives back the pages that have been touched. They come from the file again when they are next needed.
func (d *debugInfo) release() {
	for _, mapping := range d.mappings {
		_ = unix.Madvise(mapping, unix.MADV_DONTNEED) // then they stay
	}
}

// unitAt returns the unit of a number from 0, or nil. It is called for one number after another.
func (d *debugInfo) unitAt(i int) *unitHeader {
	const betweenReleases = 8
	if i < len(d.units) {
		return d.units[i]
	}
	if i%betweenReleases == 0 {
		d.release()
	}
	info := d.sections["info"]
	c := cursor{data: info[d.next:], address: d.next}
	length, offsetSize := c.unsigned(4), uint64(4)
	if length == 0xffffffff {
		length, offsetSize = c.unsigned(8), 8
	}
	if c.short || length > uint64(len(c.data)) {
		return nil
	}
	h := &unitHeader{start: d.next, end: c.address + length}
	// Then come the version, the offset of the abbreviations and the size of an address. Version 5 adds a type.
	const skeleton, splitCompile, typeUnit, splitType = 4, 5, 2, 6
	root := c.address + 2 + offsetSize + 1
	if c.unsigned(2) >= 5 {
		root++
		switch c.byte() {
		case skeleton, splitCompile:
			root += 8
		case typeUnit, splitType:
			root += 8 + offsetSize
		}
	}
	h.root = dwarf.Offset(root)
	d.units, d.next = append(d.units, h), h.end
	return h
}

// unitFor returns the unit that has code at an address, or nil.
func (d *debugInfo) unitFor(address uint64) *unitHeader {
	holds := func(r [2]uint64) bool { return r[0] <= address && address < r[1] }
	for i := 0; d.unitAt(i) != nil; i++ {
		h := d.units[i]
		if !h.hasRanges {
			h.ranges, h.hasRanges = rangesOf(d.withoutNames(h), h.root), true
		}
		if slices.ContainsFunc(h.ranges, holds) {
			return h
		}
	}
	return nil
}

func rangesOf(data *dwarf.Data, offset dwarf.Offset) (ranges [][2]uint64) {
	if entry := entryOf(data, offset); entry != nil {
		ranges, _ = data.Ranges(entry) // then it has no code
	}
	return ranges
}

// entryOf returns nil for an entry that cannot be read.
func entryOf(data *dwarf.Data, offset dwarf.Offset) *dwarf.Entry {
	if data == nil {
		return nil
	}
	reader := data.Reader()
	reader.Seek(offset)
	entry, _ := reader.Next()
	return entry
}

// entryAt returns an entry of any unit, or nil.
func (d *debugInfo) entryAt(offset dwarf.Offset) *dwarf.Entry {
	for d.next <= uint64(offset) {
		if d.unitAt(len(d.units)) == nil {
			return nil
		}
	}
	i := sort.Search(len(d.units), func(i int) bool { return d.units[i].end > uint64(offset) })
	return entryOf(d.dataOf(d.units[i]), offset)
}

// dataOf returns what reads one unit, or nil.
func (d *debugInfo) dataOf(h *unitHeader) *dwarf.Data {
	if h.data == nil {
		h.data = d.parse(h, d.sections["str"])
	}
	return h.data
}

// withoutNames is dataOf for a walk over many entries. Their names lie all over a large section, and would bring it
// all into memory, so they read as empty. Pages of zeros that are never written take none.
func (d *debugInfo) withoutNames(h *unitHeader) *dwarf.Data {
	if size := len(d.sections["str"]); d.blank == nil && len(d.mappings) > 0 && size > 0 {
		d.blank, _ = unix.Mmap(-1, 0, size, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS) // or the names will do
	}
	if d.blank == nil {
		return d.parse(h, d.sections["str"])
	}
	return d.parse(h, d.blank)
}

// parse hides all other units from package dwarf, which would read the header and the abbreviations of each. Those
// behind are cut off. Those in front are needed to keep the offsets right, so for the moment the first one is given
// a length that takes in the rest of them.
func (d *debugInfo) parse(h *unitHeader, texts []byte) *dwarf.Data {
	info, order := d.sections["info"][:h.end], binary.LittleEndian
	if h.start > 0 {
		const longestLength = 12
		first := slices.Clone(info[:min(longestLength, len(info))])
		defer copy(info, first)
		if order.Uint32(info) == 0xffffffff {
			order.PutUint64(info[4:], h.start-12)
		} else {
			order.PutUint32(info, uint32(h.start-4))
		}
	}
	data, err := dwarf.New(d.sections["abbrev"], nil, nil, info, d.sections["line"], nil, d.sections["ranges"], texts)
	if err != nil {
		return nil
	}
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		_ = data.AddSection(".debug_"+name, d.sections[name]) // it knows these names
	}
	return data
}
