package pystack

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

// This file reads numbers from the interpreter's memory.

// A reader reads the memory of an interpreter. It keeps its first error, and
// from then on reads only zeros, which end every list.
type reader struct {
	layout
	memory io.ReaderAt
	err    error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *reader) read(address, size uint64) []byte {
	data := make([]byte, size)
	if address > math.MaxInt64-size {
		r.fail("%#x is not an address", address)
	}
	if r.err != nil || size == 0 {
		return data
	}
	if n, err := r.memory.ReadAt(data, int64(address)); n < len(data) {
		r.fail("at %#x: %w", address, err)
		clear(data)
	}
	return data
}

func (r *reader) byte(address uint64) byte { return r.read(address, 1)[0] }

func (r *reader) int32(address uint64) int32 {
	return int32(binary.LittleEndian.Uint32(r.read(address, 4)))
}

func (r *reader) word(address uint64) uint64 { return binary.LittleEndian.Uint64(r.read(address, 8)) }
