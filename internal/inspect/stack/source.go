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

// This file looks up the file, the line and the inlined functions of an address in a module's debug information.

// A source is a module's debug information.
type source struct {
	info   *debugInfo // nil if it has none
	tooBig bool
	frames map[uint64][]evidence.Frame
}

// A unit is what has been read of one compilation unit.
type unit struct {
	directory string
	lines     []line // by address
	files     []*dwarf.LineFile
	scopes    []scope // each before those that were inlined into it
}

// A line is a range of addresses that belongs to one line of source.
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

func (m *module) loadSource() *source {
	s := &source{frames: map[uint64][]evidence.Frame{}}
	file := m.file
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
	m.recordError(err)
	s.info = info
	s.tooBig = errors.Is(err, errTooBig)
	return s
}

// at returns the frames of an address, the innermost first, or none.
func (s *source) at(address uint64) []evidence.Frame {
	frames, known := s.frames[address]
	if !known && s.info != nil {
		frames = s.lookUp(address)
		s.frames[address] = frames
	}
	return slices.Clone(frames)
}

// lookUp is at without the cache. The line table gives the location in the innermost function. Each inlined function
// then gives the location of its call, which belongs to the next frame outward.
func (s *source) lookUp(address uint64) (frames []evidence.Frame) {
	defer s.info.releasePages()
	header := s.info.unitFor(address)
	if header == nil {
		return nil
	}
	if header.unit == nil {
		header.unit = s.readUnit(header)
	}
	u := header.unit
	frame := u.locationOf(address)
	for _, scope := range slices.Backward(u.scopes) {
		if !inRanges(scope.ranges, address) {
			continue
		}
		entry := s.info.entryAt(scope.entry)
		frame.Function = s.nameOf(entry)
		if entry == nil || entry.Tag == dwarf.TagSubprogram {
			break
		}
		frames = append(frames, frame)
		frame = u.callLocation(entry)
	}
	return append(frames, frame)
}

func inRanges(ranges [][2]uint64, address uint64) bool {
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] })
}

// locationOf returns the file and line of an address, or a zero frame.
func (u *unit) locationOf(address uint64) evidence.Frame {
	i := sort.Search(len(u.lines), func(i int) bool { return u.lines[i].start > address }) - 1
	if i < 0 || address >= u.lines[i].end {
		return evidence.Frame{}
	}
	return evidence.Frame{File: u.pathOf(u.lines[i].file), Line: u.lines[i].number}
}

// callLocation returns the file and line at which a function was inlined.
func (u *unit) callLocation(inlined *dwarf.Entry) evidence.Frame {
	file, _ := inlined.Val(dwarf.AttrCallFile).(int64)
	number, _ := inlined.Val(dwarf.AttrCallLine).(int64)
	frame := evidence.Frame{Line: int(number)}
	if file >= 0 && int(file) < len(u.files) {
		frame.File = u.pathOf(u.files[file])
	}
	return frame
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

// readUnit reads a unit's lines and scopes. If the unit is damaged, it returns what came before the damage.
func (s *source) readUnit(header *unitHeader) *unit {
	u := &unit{}
	data := s.info.dataOf(header)
	root := s.info.entryAt(header.root)
	if root == nil {
		return u
	}
	u.directory, _ = root.Val(dwarf.AttrCompDir).(string)
	if table, _ := data.LineReader(root); table != nil {
		u.lines = readLines(table)
		u.files = table.Files()
	}
	s.info.releasePages()
	u.scopes = s.readScopes(header)
	return u
}

// readLines returns a line table in the order of its addresses. LineReader.SeekPC cannot be used instead, because it
// expects the table's sequences in that order, and compilers emit them in any.
func readLines(table *dwarf.LineReader) (lines []line) {
	previous := dwarf.LineEntry{EndSequence: true}
	for next := (dwarf.LineEntry{}); table.Next(&next) == nil; previous = next {
		if !previous.EndSequence && next.Address > previous.Address {
			lines = append(lines, line{previous.Address, next.Address, previous.File, previous.Line})
		}
	}
	slices.SortFunc(lines, func(a, b line) int { return cmp.Compare(a.start, b.start) })
	return lines
}

func (s *source) readScopes(header *unitHeader) (scopes []scope) {
	const entriesBetweenReleases = 1 << 16
	data := s.info.withoutNames(header)
	if data == nil {
		return nil
	}
	entries := data.Reader()
	entries.Seek(header.root)
	root, _ := entries.Next()
	if root == nil || !root.Children {
		return nil
	}
	// The walk counts its depth in order to end. If a unit is cut short inside a number, Next gives null entries for
	// ever, and never reports the end.
	for depth, count := 1, 1; depth > 0; count++ {
		if count%entriesBetweenReleases == 0 {
			s.info.releasePages()
		}
		entry, _ := entries.Next()
		switch {
		case entry == nil || entry.Tag == dwarf.TagCompileUnit:
			return scopes
		case entry.Children:
			depth++
		case entry.Tag == 0: // A null entry ends a list of children.
			depth--
		}
		if entry.Tag == dwarf.TagSubprogram || entry.Tag == dwarf.TagInlinedSubroutine {
			if ranges, _ := data.Ranges(entry); len(ranges) > 0 {
				scopes = append(scopes, scope{ranges, entry.Offset})
			}
		}
	}
	return scopes
}

// nameOf returns the name of an entry's function, for which it may follow references to the declaration. It prefers the
// mangled name of C++ or Fortran, because that includes the class or module.
func (s *source) nameOf(entry *dwarf.Entry) (name string) {
	const maxSteps = 4
	for step := 0; entry != nil && step < maxSteps; step++ {
		mangled, _ := entry.Val(dwarf.AttrLinkageName).(string)
		if strings.HasPrefix(mangled, "_Z") || strings.Contains(mangled, "_MOD_") {
			return sourceName(mangled)
		}
		own, _ := entry.Val(dwarf.AttrName).(string)
		name = cmp.Or(name, own)
		next, ok := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			next, ok = entry.Val(dwarf.AttrSpecification).(dwarf.Offset)
		}
		if !ok {
			break
		}
		entry = s.info.entryAt(next)
	}
	return name
}
