package record

import (
	"io"
	"unsafe"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file makes a copy of a page, which can be read as the page was after the rank has gone on.

// pageParts holds the parts of a page that have been read, by their offsets. While it has a source, it reads from that
// and keeps what it has read.
type pageParts struct {
	source io.ReaderAt
	parts  map[int64][]byte
}

func (c *pageParts) ReadAt(into []byte, offset int64) (int, error) {
	if c.source == nil {
		return copy(into, c.parts[offset]), nil
	}
	n, err := c.source.ReadAt(into, offset)
	if n > len(c.parts[offset]) {
		c.parts[offset] = append([]byte(nil), into[:n]...)
	}
	return n, err
}

func (*pageParts) Close() error { return nil }

// Copy returns a copy of a page whose counters are still those given. It returns nil if the rank has gone on, or if its
// tables are so large that copies for all ranks would take much memory.
func (p *Page) Copy(counters Counters) *Page {
	const maxSize = 256 << 10
	if h := p.header(); h.format == pageFormat {
		size := uintptr(h.commSlots)*unsafe.Sizeof(comm{}) + uintptr(h.requestSlots)*unsafe.Sizeof(request{}) +
			uintptr(h.channelSlots)*unsafe.Sizeof(channel{})
		if size > maxSize {
			return nil
		}
	}
	parts := &pageParts{source: p.file, parts: map[int64][]byte{}}
	copied := &Page{Pid: p.Pid, InitCount: p.InitCount, file: parts}
	copied.Read(counters, evidence.Scope{All: true}, nil)
	copied.StackCopies()
	parts.source = nil
	if p.Counters().Steps != counters.Steps {
		return nil
	}
	return copied
}
