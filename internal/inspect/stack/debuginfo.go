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

// This file gives access to a file's DWARF sections, one compilation unit at a time and with little memory.

// maxUncompressed bounds the compressed debug information of one module, which must be held in memory whole.
const maxUncompressed = 256 << 20

var errTooBig = errors.New("the debug information is too large")

// A debugInfo is a file's DWARF sections. A program may have gigabytes of them, of which a stack needs only a few
// compilation units. So large sections are mapped and not read, and package dwarf is shown one unit at a time.
type debugInfo struct {
	sections     map[string][]byte // by name, less ".debug_"
	mappings     [][]byte
	blankStrings []byte        // as long as the section of strings, and all zero
	units        []*unitHeader // those found so far, in order
	next         uint64        // where the one after them begins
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
	d := &debugInfo{sections: map[string][]byte{}}
	var uncompressed uint64
	names := []string{"abbrev", "info", "line", "ranges", "str", "addr", "line_str", "str_offsets", "rnglists"}
	var sections []*elf.Section
	for _, name := range names {
		if section := file.Section(".debug_" + name); section != nil && section.Type != elf.SHT_NOBITS {
			sections = append(sections, section)
		}
	}
	for _, section := range sections {
		if section.Flags&elf.SHF_COMPRESSED != 0 {
			uncompressed += min(section.Size, maxUncompressed+1)
		}
	}
	if uncompressed > maxUncompressed {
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

// load reads or maps a section. The bytes are private to this process, so parse may write to them.
func (d *debugInfo) load(file *elfFile, section *elf.Section) ([]byte, error) {
	const minMappedSize = 256 << 10
	if section.Flags&elf.SHF_COMPRESSED != 0 {
		data := make([]byte, section.Size)
		_, err := io.ReadFull(section.Open(), data)
		return data, err
	}
	opened, isFile := file.contents.(*timedFile)
	if !isFile || section.Size < minMappedSize {
		return section.Data()
	}
	// A mapping faults beyond the end of its file, so make sure that the file holds the section's last byte.
	if _, err := section.ReadAt(make([]byte, 1), int64(section.Size-1)); err != nil {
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

// releasePages gives back the pages that have been touched. They come from the file again when they are next needed.
func (d *debugInfo) releasePages() {
	for _, mapping := range d.mappings {
		_ = unix.Madvise(mapping, unix.MADV_DONTNEED) // A failure only costs memory.
	}
}

// loadUnit returns the header of unit i, or nil if there is none. It parses the header if need be, so i must not be
// greater than len(d.units).
func (d *debugInfo) loadUnit(i int) *unitHeader {
	const unitsBetweenReleases = 8
	if i < len(d.units) {
		return d.units[i]
	}
	if i%unitsBetweenReleases == 0 {
		d.releasePages()
	}
	h := parseUnitHeader(d.sections["info"], d.next)
	if h != nil {
		d.units = append(d.units, h)
		d.next = h.end
	}
	return h
}

// parseUnitHeader returns nil if no whole unit begins at start.
func parseUnitHeader(info []byte, start uint64) *unitHeader {
	const versionSize, addressSizeSize, unitTypeSize, idSize = 2, 1, 1, 8
	c := cursor{data: info[start:], address: start}
	offsetSize := uint64(4)
	length := c.unsigned(offsetSize)
	if length == dwarf64Escape {
		offsetSize = 8
		length = c.unsigned(offsetSize)
	}
	if c.failed || length > uint64(len(c.data)) {
		return nil
	}
	end := c.address + length
	// After the length come the version, the offset of the abbreviations and the size of an address. Version 5 adds the
	// unit's type, and further fields for some types.
	root := c.address + versionSize + offsetSize + addressSizeSize
	version := c.unsigned(versionSize)
	if version >= 5 {
		root += unitTypeSize
		unitType := c.byte()
		switch unitType {
		case utSkeleton, utSplitCompile:
			root += idSize
		case utType, utSplitType:
			root += idSize + offsetSize
		}
	}
	return &unitHeader{start: start, end: end, root: dwarf.Offset(root)}
}

// unitFor returns the unit that has code at an address, or nil.
func (d *debugInfo) unitFor(address uint64) *unitHeader {
	for i := 0; d.loadUnit(i) != nil; i++ {
		h := d.units[i]
		if !h.hasRanges {
			h.ranges = rangesOf(d.withoutNames(h), h.root)
			h.hasRanges = true
		}
		if inRanges(h.ranges, address) {
			return h
		}
	}
	return nil
}

func rangesOf(data *dwarf.Data, offset dwarf.Offset) (ranges [][2]uint64) {
	if entry := entryOf(data, offset); entry != nil {
		ranges, _ = data.Ranges(entry) // An entry whose ranges cannot be read counts as having no code.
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
		if d.loadUnit(len(d.units)) == nil {
			return nil
		}
	}
	i := sort.Search(len(d.units), func(i int) bool { return d.units[i].end > uint64(offset) })
	return entryOf(d.dataOf(d.units[i]), offset)
}

// dataOf returns a reader of one unit, or nil if the unit is damaged.
func (d *debugInfo) dataOf(h *unitHeader) *dwarf.Data {
	if h.data == nil {
		h.data = d.parse(h, d.sections["str"])
	}
	return h.data
}

// withoutNames is like dataOf, but all names read as empty. It is for a walk over many entries, whose names lie all
// over a large section and would bring all of it into memory. Zero pages that are never written take no memory.
func (d *debugInfo) withoutNames(h *unitHeader) *dwarf.Data {
	if size := len(d.sections["str"]); d.blankStrings == nil && len(d.mappings) > 0 && size > 0 {
		// If this fails, the real strings are used, which only costs memory.
		d.blankStrings, _ = unix.Mmap(-1, 0, size, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	}
	if d.blankStrings == nil {
		return d.parse(h, d.sections["str"])
	}
	return d.parse(h, d.blankStrings)
}

// parse shows one unit to package dwarf, which would otherwise read the header and the abbreviations of all. The later
// units are cut off. The earlier ones must stay to keep the offsets right, so parse overwrites the length of the first
// to cover them all, and restores it before it returns.
func (d *debugInfo) parse(h *unitHeader, texts []byte) *dwarf.Data {
	info := d.sections["info"][:h.end]
	order := binary.LittleEndian
	if h.start > 0 {
		const lengthField32, lengthField64 = 4, 12
		first := slices.Clone(info[:min(lengthField64, len(info))])
		defer copy(info, first)
		if order.Uint32(info) == dwarf64Escape {
			order.PutUint64(info[lengthField32:], h.start-lengthField64)
		} else {
			order.PutUint32(info, uint32(h.start-lengthField32))
		}
	}
	data, err := dwarf.New(d.sections["abbrev"], nil, nil, info, d.sections["line"], nil, d.sections["ranges"], texts)
	if err != nil {
		return nil
	}
	for _, name := range []string{"addr", "line_str", "str_offsets", "rnglists"} {
		_ = data.AddSection(".debug_"+name, d.sections[name]) // It does not fail for these names.
	}
	return data
}
