package stack

import (
	"bytes"
	"encoding/binary"
)

// This file decodes the numbers, strings and pointers of DWARF.

// A cursor reads through a slice of bytes, and each of its methods advances it. A read past the end gives zeros and
// sets failed, so a caller need check only once.
type cursor struct {
	data    []byte
	address uint64 // of data[0], in its module
	failed  bool
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)) {
		c.data = nil
		c.failed = true
		return nil
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	c.address += n
	return taken
}

func (c *cursor) unsigned(size uint64) uint64 {
	var padded [8]byte
	copy(padded[:], c.take(size))
	return binary.LittleEndian.Uint64(padded[:])
}

// signed reads a number of size bytes, and extends its sign to 64 bits.
func (c *cursor) signed(size uint64) uint64 {
	shift := 64 - 8*size
	return uint64(int64(c.unsigned(size)<<shift) >> shift)
}

func (c *cursor) byte() byte { return byte(c.unsigned(1)) }

// leb reads a number in LEB128: seven bits in each byte, the lowest first. It also returns how many bits it has read.
func (c *cursor) leb() (value uint64, bits uint) {
	const moreFollows = 0x80
	for more := true; more; bits += 7 {
		b := c.byte()
		value |= uint64(b&^moreFollows) << bits
		more = b&moreFollows != 0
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

// block reads a length and that many bytes.
func (c *cursor) block() []byte { return c.take(c.uleb()) }

// text reads a string that ends with a zero byte.
func (c *cursor) text() string {
	text := c.take(uint64(bytes.IndexByte(c.data, 0)))
	c.byte()
	return string(text)
}

// pointer reads a pointer that has one of the encodings DW_EH_PE_*.
func (c *cursor) pointer(encoding byte) uint64 {
	var base uint64
	if encoding&peBaseMask == pePCRel {
		base = c.address
	}
	switch encoding & peFormatMask {
	case peUleb128:
		return base + c.uleb()
	case peSleb128:
		return base + uint64(c.sleb())
	case peUdata2:
		return base + c.unsigned(2)
	case peUdata4:
		return base + c.unsigned(4)
	case peAbsptr, peUdata8, peSdata8:
		return base + c.unsigned(8)
	case peSdata2:
		return base + c.signed(2)
	case peSdata4:
		return base + c.signed(4)
	}
	c.failed = true
	return 0
}
