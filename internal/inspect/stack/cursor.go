package stack

import (
	"bytes"
	"encoding/binary"
)

// A cursor reads the encodings of unwind tables. Past its end it gives zeros, and says so in short.
type cursor struct {
	data    []byte
	address uint64 // of data[0], in its module
	short   bool
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)) {
		c.data, c.short = nil, true
		return nil
	}
	taken := c.data[:n]
	c.data, c.address = c.data[n:], c.address+n
	return taken
}

func (c *cursor) unsigned(size uint64) uint64 {
	var wide [8]byte
	copy(wide[:], c.take(size))
	return binary.LittleEndian.Uint64(wide[:])
}

func (c *cursor) signed(size uint64) uint64 {
	shift := 64 - 8*size
	return uint64(int64(c.unsigned(size)<<shift) >> shift)
}

func (c *cursor) byte() byte { return byte(c.unsigned(1)) }

func (c *cursor) leb() (value uint64, bits uint) {
	for more := true; more; bits += 7 {
		b := c.byte()
		value, more = value|uint64(b&0x7f)<<bits, b&0x80 != 0
	}
	return value, min(bits, 64)
}

func (c *cursor) uleb() uint64 {
	value, _ := c.leb()
	return value
}

func (c *cursor) sleb() int64 {
	value, bits := c.leb()
	return int64(value<<(64-bits)) >> (64 - bits)
}

func (c *cursor) block() []byte { return c.take(c.uleb()) }

func (c *cursor) text() string {
	text := c.take(uint64(bytes.IndexByte(c.data, 0)))
	c.byte()
	return string(text)
}

// The parts of a pointer's encoding.
const (
	formatBits, baseBits = 0x0f, 0x70
	fromHere             = 0x10
)

func (c *cursor) pointer(encoding byte) (value uint64) {
	if encoding&baseBits == fromHere {
		value = c.address
	}
	switch format := encoding & formatBits; format {
	case 0x00:
		return value + c.unsigned(8)
	case 0x01:
		return value + c.uleb()
	case 0x09:
		return value + uint64(c.sleb())
	case 0x02, 0x03, 0x04:
		return value + c.unsigned(1<<(format-1))
	case 0x0a, 0x0b, 0x0c:
		return value + c.signed(1<<(format-9))
	}
	c.short = true
	return 0
}
