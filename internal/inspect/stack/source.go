package stack

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A source is a module's debug information.
type source struct {
	info   *debugInfo // nil if it has none
	tooBig bool
	frames map[uint64][]evidence.Frame
}

// A unit is what has been read of one compiled file.
type unit struct {
	directory string
	lines     []line // by address
	files     []*dwarf.LineFile
	scopes    []scope // each before those that were inlined into it
}

type line struct {
	start, end uint64
	file       *dwarf.LineFile
	number     int
}

// A scope is a function, or a copy of one that was inlined.
type scope struct {
	ranges [][2]uint64
	entry  dwarf.Offset
}

func (m *module) readSource() *source {
	s, file := &source{frames: map[uint64][]evidence.Frame{}}, m.file
	if file == nil || m.unwinder.NoLines {
		return s
	}
	if file.Section(".debug_info") == nil {
		file = m.debugFile()
	}
	if file == nil {
		return s
	}
	info, err := openDebugInfo(file)
	m.note(err)
	s.info, s.tooBig = info, errors.Is(err, errTooBig)
	return s
}

// at returns the frames of an address, the innermost first, or none.
func (s *source) at(address uint64) []evidence.Frame {
	frames, known := s.frames[address]
	if !known && s.info != nil {
		frames = s.look(address)
		s.frames[address] = frames
	}
	return slices.Clone(frames)
}

func (s *source) look(address uint64) (frames []evidence.Frame) {
	defer s.info.release()
	header := s.info.unitFor(address)
	if header == nil {
		return nil
	}
	if header.unit == nil {
		header.unit = s.readUnit(header)
	}
	u := header.unit
	var frame evidence.Frame
	if i := sort.Search(len(u.lines), func(i int) bool { return u.lines[i].start > address }) - 1; i >= 0 && address < u.lines[i].end {
		frame.File, frame.Line = u.pathOf(u.lines[i].file), u.lines[i].number
	}
	for _, scope := range slices.Backward(u.scopes) {
		if !slices.ContainsFunc(scope.ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] }) {
			continue
		}
		entry := s.info.entryAt(scope.entry)
		frame.Function = s.nameOf(entry)
		if entry == nil || entry.Tag == dwarf.TagSubprogram {
			break
		}
		file, _ := entry.Val(dwarf.AttrCallFile).(int64)
		number, _ := entry.Val(dwarf.AttrCallLine).(int64)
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
	return path.Join(u.directory, file.Name)
}

// readUnit keeps what it has read before an error.
func (s *source) readUnit(header *unitHeader) *unit {
	u := &unit{}
	data, root := s.info.dataOf(header), s.info.entryAt(header.root)
	if root == nil {
		return u
	}
	u.directory, _ = root.Val(dwarf.AttrCompDir).(string)
	// The table's sequences come in no order, which its own search does not expect.
	if table, _ := data.LineReader(root); table != nil {
		before := dwarf.LineEntry{EndSequence: true}
		for next := (dwarf.LineEntry{}); table.Next(&next) == nil; before = next {
			if !before.EndSequence && next.Address > before.Address {
				u.lines = append(u.lines, line{before.Address, next.Address, before.File, before.Line})
			}
		}
		u.files = table.Files()
	}
	slices.SortFunc(u.lines, func(a, b line) int { return cmp.Compare(a.start, b.start) })
	s.info.release()
	data = s.info.withoutNames(header)
	if data == nil {
		return u
	}
	children := data.Reader()
	children.Seek(header.root)
	if root, _ := children.Next(); root == nil || !root.Children {
		return u
	}
	// Only the depth ends a unit that is cut short inside a number: from there on, Next gives null entries for ever.
	for depth, count := 1, 1; depth > 0; count++ {
		const betweenReleases = 1 << 16
		if count%betweenReleases == 0 {
			s.info.release()
		}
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
			if ranges, _ := data.Ranges(entry); len(ranges) > 0 {
				u.scopes = append(u.scopes, scope{ranges, entry.Offset})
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
		entry = s.info.entryAt(next)
	}
	return name
}
