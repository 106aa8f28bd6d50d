package stack

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/rankrun/rankrun/internal/evidence"
)

// maxDebugInfo bounds the memory that an agent takes from its job, for one module.
const maxDebugInfo = 256 << 20

// A source is a module's debug information.
type source struct {
	data   *dwarf.Data
	tooBig bool
	units  map[dwarf.Offset]*unit
	frames map[uint64][]evidence.Frame
}

// A unit is one compiled file.
type unit struct {
	folder string
	lines  []line // by address
	files  []*dwarf.LineFile
	scopes []scope // each before those that were inlined into it
}

type line struct {
	start, end uint64
	file       *dwarf.LineFile
	number     int
}

// A scope is a function, or a copy of one that was inlined.
type scope struct {
	ranges [][2]uint64
	entry  *dwarf.Entry
}

func (m *module) readSource() *source {
	s, file := &source{units: map[dwarf.Offset]*unit{}, frames: map[uint64][]evidence.Frame{}}, m.file
	if m.unwinder.NoLines {
		return s
	}
	if file != nil && file.Section(".debug_info") == nil {
		file = m.debugFile()
	}
	if file == nil {
		return s
	}
	size := uint64(0)
	for _, section := range file.Sections {
		if strings.HasPrefix(section.Name, ".debug_") {
			size += min(section.Size, maxDebugInfo+1)
		}
	}
	if s.tooBig = size > maxDebugInfo; !s.tooBig {
		s.data, _ = file.DWARF() // then it has no lines
	}
	return s
}

// debugFile returns the file into which the module's debug information was split, or nil.
func (m *module) debugFile() *elf.File {
	const store, noteHeader = "/usr/lib/debug", 16
	contents := func(name string) (data []byte) {
		if section := m.file.Section(name); section != nil && section.Size < 4096 {
			data, _ = section.Data()
		}
		return data
	}
	if id := contents(".note.gnu.build-id"); len(id) > noteHeader+1 {
		if file, err := m.open(fmt.Sprintf("%s/.build-id/%x/%x.debug", store, id[noteHeader:noteHeader+1], id[noteHeader+1:])); err == nil {
			debug, _ := elf.NewFile(file)
			return debug
		}
	}
	link := contents(".gnu_debuglink")
	if len(link) <= crc32.Size {
		return nil
	}
	name, _, _ := bytes.Cut(link, []byte{0})
	for _, folder := range []string{path.Dir(m.path), path.Dir(m.path) + "/.debug", store + path.Dir(m.path)} {
		if file, err := m.open(folder + "/" + string(name)); err == nil {
			sum := crc32.NewIEEE()
			if _, err := io.Copy(sum, io.NewSectionReader(file, 0, 2*maxDebugInfo)); err == nil && sum.Sum32() == binary.LittleEndian.Uint32(link[len(link)-crc32.Size:]) {
				debug, _ := elf.NewFile(file)
				return debug
			}
		}
	}
	return nil
}

// open opens a file that belongs to the module.
func (m *module) open(path string) (io.ReaderAt, error) {
	file, err := m.unwinder.files.open(path)
	m.note(err)
	return noting{file, m}, err
}

// at returns the frames of an address, the innermost first, or none.
func (s *source) at(address uint64) []evidence.Frame {
	frames, known := s.frames[address]
	if !known && s.data != nil {
		frames = s.look(address)
		s.frames[address] = frames
	}
	return slices.Clone(frames)
}

func (s *source) look(address uint64) (frames []evidence.Frame) {
	reader := s.data.Reader()
	root, err := reader.SeekPC(address)
	if err != nil {
		return nil
	}
	u := s.units[root.Offset]
	if u == nil {
		u = s.readUnit(root, reader)
		s.units[root.Offset] = u
	}
	var frame evidence.Frame
	if i := sort.Search(len(u.lines), func(i int) bool { return u.lines[i].start > address }) - 1; i >= 0 && address < u.lines[i].end {
		frame.File, frame.Line = u.pathOf(u.lines[i].file), u.lines[i].number
	}
	for _, scope := range slices.Backward(u.scopes) {
		if !slices.ContainsFunc(scope.ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] }) {
			continue
		}
		if frame.Function = s.nameOf(scope.entry); scope.entry.Tag == dwarf.TagSubprogram {
			break
		}
		file, _ := scope.entry.Val(dwarf.AttrCallFile).(int64)
		number, _ := scope.entry.Val(dwarf.AttrCallLine).(int64)
		if frames, frame = append(frames, frame), (evidence.Frame{Line: int(number)}); file >= 0 && int(file) < len(u.files) {
			frame.File = u.pathOf(u.files[file])
		}
	}
	return append(frames, frame)
}

func (u *unit) pathOf(file *dwarf.LineFile) string {
	switch {
	case file == nil:
		return ""
	case path.IsAbs(file.Name):
		return path.Clean(file.Name)
	}
	return path.Join(u.folder, file.Name)
}

// readUnit keeps what it has read before an error.
func (s *source) readUnit(root *dwarf.Entry, children *dwarf.Reader) *unit {
	u := &unit{}
	u.folder, _ = root.Val(dwarf.AttrCompDir).(string)
	// The table's sequences come in no order, which its own search does not expect.
	if table, _ := s.data.LineReader(root); table != nil {
		before := dwarf.LineEntry{EndSequence: true}
		for next := (dwarf.LineEntry{}); table.Next(&next) == nil; before = next {
			if !before.EndSequence && next.Address > before.Address {
				u.lines = append(u.lines, line{before.Address, next.Address, before.File, before.Line})
			}
		}
		u.files = table.Files()
	}
	slices.SortFunc(u.lines, func(a, b line) int { return cmp.Compare(a.start, b.start) })
	// Only the depth ends a unit that is cut short inside a number: from there on, Next gives null entries for ever.
	for depth := 1; depth > 0; {
		entry, _ := children.Next()
		switch {
		case entry == nil || entry.Tag == dwarf.TagCompileUnit:
			return u
		case entry.Children:
			depth++
		case entry.Tag == 0:
			depth--
		}
		if entry.Tag == dwarf.TagSubprogram || entry.Tag == dwarf.TagInlinedSubroutine {
			if ranges, _ := s.data.Ranges(entry); len(ranges) > 0 {
				u.scopes = append(u.scopes, scope{ranges, entry})
			}
		}
	}
	return u
}

// nameOf follows an entry to the one that declares its function.
func (s *source) nameOf(entry *dwarf.Entry) (name string) {
	const mostSteps = 4
	for step := 0; entry != nil && step < mostSteps; step++ {
		if linked, ok := entry.Val(dwarf.AttrLinkageName).(string); ok && (strings.HasPrefix(linked, "_Z") || strings.Contains(linked, "_MOD_")) {
			return plainName(linked)
		}
		own, _ := entry.Val(dwarf.AttrName).(string)
		name = cmp.Or(name, own)
		next, ok := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			if next, ok = entry.Val(dwarf.AttrSpecification).(dwarf.Offset); !ok {
				break
			}
		}
		reader := s.data.Reader()
		reader.Seek(next)
		entry, _ = reader.Next()
	}
	return name
}
