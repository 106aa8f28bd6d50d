package pystack

// This file decodes the three formats of table that map an instruction to its line.

// A lineFinder returns the line of the instruction that is offset bytes into
// some code, or 0 if it has none. line is the code's first line.
type lineFinder func(table []byte, line int, offset int64) int

// lineInSteps reads the table of 3.8 and 3.9: pairs of bytes, each of which says
// how much further on in the code the line changes, and by how much.
func lineInSteps(table []byte, line int, offset int64) int {
	for ; len(table) >= 2; table = table[2:] {
		offset -= int64(table[0])
		if offset < 0 {
			break
		}
		line += int(int8(table[1]))
	}
	return line
}

// lineInRanges reads the table of 3.10: pairs of bytes, each of which gives the
// length of a range of code and the change of line at its start.
func lineInRanges(table []byte, line int, offset int64) int {
	const noLine = -128
	for ; len(table) >= 2; table = table[2:] {
		change := int8(table[1])
		found := 0
		if change != noLine {
			line += int(change)
			found = line
		}
		offset -= int64(table[0])
		if offset < 0 {
			return found
		}
	}
	return 0
}

// The forms of a location. Those below formSameLine do not change the line either.
const (
	formSameLine  = 10 // this and the next two add 0, 1 and 2
	formNoColumns = 13
	formLong      = 14
	formNoLine    = 15
)

// lineInLocations reads the table of 3.11 and later. Only the first byte of an
// entry has the top bit set; it holds a form in four bits and a length in three.
func lineInLocations(table []byte, line int, offset int64) int {
	const firstByte, formShift, formMask, lengthMask = 0x80, 3, 0x0f, 0x07
	for i, head := range table {
		if head&firstByte == 0 {
			continue
		}
		form := int(head >> formShift & formMask)
		switch {
		case form == formNoColumns || form == formLong:
			line += signedVarint(table[i+1:])
		case formSameLine <= form && form < formNoColumns:
			line += form - formSameLine
		}
		offset -= codeUnit * int64(head&lengthMask+1)
		if offset >= 0 {
			continue
		}
		if form == formNoLine {
			return 0
		}
		return line
	}
	return 0
}

// signedVarint reads groups of six bits, the lowest first. The lowest bit of all is the sign.
func signedVarint(data []byte) int {
	const more, maxGroups = 1 << 6, 6
	n := 0
	for i, b := range data[:min(len(data), maxGroups)] {
		n |= int(b&(more-1)) << (6 * i)
		if b&more == 0 {
			break
		}
	}
	if n&1 != 0 {
		return -(n >> 1)
	}
	return n >> 1
}
