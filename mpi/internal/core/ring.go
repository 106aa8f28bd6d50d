package core

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// This file holds the transport between ranks of one host: a ring buffer with one writer and one reader.
//
// A frame is cut into records. Each starts on a cache line, and holds a copy of the header and a part of the payload.
// The writer publishes a record by writing its stamp last. The stamp is the record's position in the stream, mixed with
// the inbox's key, so the reader only has to watch the line where the next record will be, and never has to clear it.

// A ringHead takes the osPageSize bytes before each ring.
type ringHead struct {
	sender   atomic.Int64 // the writer's rank plus one; 0 until it has attached
	_        [linePair - 8]byte
	consumed atomic.Uint64 // the reader is done with the stream up to here
}

// A ring is one side's view of a ring buffer.
type ring struct {
	*ringHead
	bytes    []byte // its length is a power of two
	key      uint64
	position uint64 // of this side's next record, in bytes since the start of the stream
}

const (
	// maxInline is the longest payload that shares a cache line with its header.
	maxInline = cacheLine - headerSize
	// maxPart is small enough for the reader to copy one part while the writer copies the next.
	maxPart = 8 << 10
)

// record returns the header of the next record, and all bytes from that header to the end of the buffer.
func (r *ring) record() (*header, []byte) {
	rest := r.bytes[r.position&uint64(len(r.bytes)-1):]
	return (*header)(unsafe.Pointer(unsafe.SliceData(rest))), rest
}

// recordLayout returns where a part starts in its record, and the size of the record in whole cache lines.
func recordLayout(partLength int) (offset, size int) {
	if partLength <= maxInline {
		return headerSize, cacheLine
	}
	return cacheLine, cacheLine + (partLength+cacheLine-1)&^(cacheLine-1)
}

// An outRing is the writer's side of a ring. It is a link.
type outRing struct {
	ring
	inbox       *inbox
	wakeFD      int
	limit       uint64 // there is room up to here; it saves reading consumed, which the other CPU writes
	nonTemporal bool   // large parts are written past the caches, while the reader is far
	distance    distance
}

func (o *outRing) write(r *Request) bool {
	// A frame with no payload still needs one record.
	for total := r.payloadSize(); !r.ringStarted || r.transferred < total; {
		_, rest := o.record()
		beforeEnd := max(len(rest)-cacheLine, maxInline) // A record never wraps around.
		length := min(total-r.transferred, maxPart, beforeEnd, len(o.bytes)/4)
		if !o.writeRecord(&r.header, r.data[r.transferred:r.transferred+length]) {
			return false
		}
		r.transferred += length
		r.ringStarted = true
	}
	return true
}

// writeRecord writes one record, and reports whether there was room. part must fit before the end of the buffer.
func (o *outRing) writeRecord(from *header, part []byte) bool {
	h, rest := o.record()
	offset, size := recordLayout(len(part))
	if o.position+uint64(size) > o.limit {
		o.renewLimit(len(part) > maxPart/2)
		if o.position+uint64(size) > o.limit {
			return false
		}
	}
	if len(part) > maxPart/2 && o.nonTemporal && o.distance.isFar() {
		copyNonTemporal(rest[offset:], part)
	} else {
		copy(rest[offset:], part)
	}
	// The header is copied field by field, because the reader is watching its stamp.
	h.commID = from.commID
	h.size = from.size
	h.call = from.call
	h.tag = from.tag
	h.typeID = from.typeID
	h.rendezvousID = from.rendezvousID
	h.partLength = uint16(len(part))
	h.kind = from.kind
	if runtime.GOARCH == "amd64" {
		// Plain stores keep their order on amd64, and an atomic one would stall until this CPU owns the cache line.
		h.stamp = o.position ^ o.key
	} else {
		atomic.StoreUint64(&h.stamp, o.position^o.key)
	}
	o.position += uint64(size)
	o.inbox.wakeOwner(o.wakeFD)
	return true
}

// renewLimit reads how far the reader has come. During a large message, that also tells how far away its core is.
func (o *outRing) renewLimit(isLarge bool) {
	size := uint64(len(o.bytes))
	if isLarge && o.nonTemporal {
		o.limit = o.distance.load(&o.consumed, o.limit-size) + size
	} else {
		o.limit = o.consumed.Load() + size
	}
}

// An inRing is the reader's side of a ring.
type inRing struct {
	ring
	from      *peer
	published uint64 // the last value stored in consumed
}

// pollRings reads at most one record from each ring, so that a message which follows it has a chance to find its
// receive posted, and need not be buffered. It reports whether anything was new.
func (e *Engine) pollRings() (moved bool) {
	// A sender takes a ring first, and writes its rank there afterwards.
	if n := len(e.rings); e.inbox.head.ringsTaken.Load() > uint64(n) {
		if r := e.inbox.ring(n); r.sender.Load() != 0 {
			p := e.peer(int(r.sender.Load() - 1))
			p.ring = &inRing{ring: r, from: p}
			e.rings = append(e.rings, p.ring)
			e.connect(p)
			moved = true
		}
	}
	for _, r := range e.rings {
		if h, _ := r.record(); atomic.LoadUint64(&h.stamp) == r.position^r.key {
			e.readRecord(r)
			moved = true
		}
	}
	return moved
}

// readRecord hands the next record, which must be complete, to the protocol.
func (e *Engine) readRecord(r *inRing) {
	h, rest := r.record()
	offset, size := recordLayout(int(h.partLength))
	if r.from.incoming == nil {
		e.beginFrame(r.from, h)
	}
	if h.partLength > 0 {
		e.takePayload(r.from, rest[offset:][:h.partLength])
	}
	r.consume(size)
}

// consume moves past a record. The writer learns of the free room an eighth of the ring at a time, which keeps the
// cache line of consumed from moving between the CPUs for every record.
func (r *inRing) consume(size int) {
	r.position += uint64(size)
	if r.position-r.published >= uint64(len(r.bytes)/8) {
		r.published = r.position
		r.consumed.Store(r.position)
	}
}

// mayPeek reports whether a call may watch one peer's ring and nothing else: no earlier message of that peer is
// waiting, and no other traffic needs this call to move it on. p may be nil.
func (e *Engine) mayPeek(p *peer) bool {
	return p != nil && p.ring != nil && p.incoming == nil && p.unexpected.head == nil &&
		!e.closed && e.backgroundCount == 0 && len(e.blocked) == 0
}

// peek spins for about a microsecond until a peer's next record has come, and returns it without consuming it. It
// returns nil if none has come, or if it is not an eager message.
func (e *Engine) peek(p *peer) (*header, []byte) {
	spins := 4000
	if e.cpuShared || e.InProcess {
		spins = 1
	}
	h, rest := p.ring.record()
	for stamp := p.ring.position ^ p.ring.key; atomic.LoadUint64(&h.stamp) != stamp; {
		spins--
		if spins == 0 {
			return nil, nil
		}
	}
	if h.kind != frameEager {
		return nil, nil
	}
	return h, rest
}

// takePeeked consumes the record that peek has returned, which holds a whole message of size bytes.
func (e *Engine) takePeeked(p *peer, size int64) {
	p.ring.consume(cacheLine)
	e.returnCredit(p, size)
	e.completions++
}
