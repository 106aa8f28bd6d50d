package tree

import (
	"math/bits"
	"sync"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file reuses the memory of large frames.

// A bufferPool keeps buffers in classes whose sizes are powers of two. Fresh memory for each frame would cost more than
// moving its bytes.
type bufferPool [21]sync.Pool

// take returns size bytes, and a function that gives them back. The function may be nil, and need not be called.
func (b *bufferPool) take(size int) ([]byte, func()) {
	const minPooled = 4 << 10
	// The buffer is offset so that an Output's data starts on a cache line. Some CPUs copy several times more slowly
	// from a few bytes past the start of a page.
	const cacheLine = 64
	const lead = cacheLine - msg.OutputHeader
	// The class leaves out the header, because the data of a full pipe is exactly a power of two.
	class := bits.Len(uint(size - msg.OutputHeader - 1))
	if size < minPooled || class >= len(b) {
		return make([]byte, size), nil
	}
	buffer, _ := b[class].Get().(*[]byte)
	if buffer == nil {
		buffer = new(make([]byte, cacheLine+1<<class))
	}
	return (*buffer)[lead : lead+size], func() { b[class].Put(buffer) }
}
