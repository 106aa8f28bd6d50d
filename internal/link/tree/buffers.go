package tree

import (
	"math/bits"
	"sync"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// buffers keeps the memory of large frames for reuse, by powers of two. Fresh
// memory for each would cost more than moving its bytes.
type buffers [21]sync.Pool

// take returns size bytes, and what gives them back. That may be nil, and need not be called.
func (b *buffers) take(size int) ([]byte, func()) {
	const smallest = 4 << 10
	// An Output's data starts on a cache line: some CPUs copy several times slower a few bytes past a page's start.
	const line = 64
	const lead = line - msg.OutputHeader
	class := bits.Len(uint(size - msg.OutputHeader - 1)) // pipes hold powers of two
	if size < smallest || class >= len(b) {
		return make([]byte, size), nil
	}
	buffer, _ := b[class].Get().(*[]byte)
	if buffer == nil {
		buffer = new(make([]byte, line+1<<class))
	}
	return (*buffer)[lead : lead+size], func() { b[class].Put(buffer) }
}
