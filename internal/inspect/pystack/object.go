package pystack

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"
)

// This file reads Python's str and bytes objects.

const (
	maxString = 4096    // characters
	maxBytes  = 1 << 20 // enough for the line table of some 30,000 lines in one function
)

// The bits of a string's state.
const (
	widthShift = 2
	widthMask  = 7
	compactBit = 1 << 5
	asciiBit   = 1 << 6
)

// length returns the length of a bytes or a str.
func (r *reader) length(object, limit uint64) uint64 {
	n := r.word(object + objectSize)
	if n > limit {
		r.fail("the object at %#x is too long", object)
		return 0
	}
	return n
}

// bytes returns the content of a bytes.
func (r *reader) bytes(object uint64) []byte {
	return r.read(object+bytesData, r.length(object, maxBytes))
}

// string returns the content of a str, as valid UTF-8.
func (r *reader) string(object uint64) string {
	state := r.byte(object + stringState)
	width := uint64(state >> widthShift & widthMask)
	if width != 1 && width != 2 && width != 4 {
		r.fail("the object at %#x is not a string", object)
		return ""
	}
	data := object + r.compactHeader
	switch {
	case state&compactBit == 0: // an instance of a subclass, which points to its characters
		data = r.word(data)
	case state&asciiBit != 0:
		data = object + r.asciiHeader
	}
	return decode(r.read(data, width*r.length(object, maxString)), int(width))
}

// decode converts characters of width bytes each to UTF-8. Python keeps a byte of a file name that it could not decode
// as a lone surrogate (PEP 383), and such a character becomes that byte again.
func decode(data []byte, width int) string {
	const firstEscape, lastEscape = 0xdc80, 0xdcff
	var text []byte
	for unit := range slices.Chunk(data, width) {
		var padded [4]byte
		copy(padded[:], unit)
		if c := rune(binary.LittleEndian.Uint32(padded[:])); firstEscape <= c && c <= lastEscape {
			text = append(text, byte(c))
		} else {
			text = utf8.AppendRune(text, c)
		}
	}
	return strings.ToValidUTF8(string(text), string(utf8.RuneError))
}
