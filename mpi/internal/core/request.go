package core

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

// Any matches any source, or any tag.
const Any = -1

// A header starts each frame. All hosts of a job must have one byte order.
type header struct {
	stamp   uint64 // in shared memory: written last, to say that the record is whole
	context uint64
	size    int64  // of the message
	call    callID // of a collective
	tag     int32  // or a collective's root
	element uint32 // the id of its Type
	id      uint32 // of an offer
	length  uint16 // in shared memory: of this record's part
	kind    kind
	_       uint8
}

const headerSize = int(unsafe.Sizeof(header{}))

type kind uint8

const (
	eager    kind = iota // a message with its bytes
	offer                // a message whose bytes wait for a receive
	clearing             // asks for size bytes of an offer
	delivery             // those bytes
	credit               // size bytes of eager messages have been received
	news                 // a notice
)

func (h *header) payload() int {
	if h.kind == eager || h.kind == delivery || h.kind == news {
		return int(h.size)
	}
	return 0
}

// A Type is what the elements of a message are.
type Type struct {
	ID   uint32 // a reflect.Kind, or a digest of a layout
	Size int
}

func typeName(id uint32) string {
	if id <= uint32(reflect.UnsafePointer) {
		return reflect.Kind(id).String()
	}
	return fmt.Sprintf("a struct or array (layout %x)", id)
}

// An Op sets dst to a combined with b. The slices' lengths count elements, not bytes.
type Op func(dst, a, b []byte)

// A Request is a send or a receive. The engine also uses them for its own frames, and for messages that were not expected.
type Request struct {
	next *Request // in the one queue that it is in
	header
	data    []byte
	moved   int
	started bool // its header is in shared memory
	headed  int  // the bytes of its header that are in a socket

	group   *group
	rank    int // in the world, or Any
	role    role
	size1   int // of an element
	done    bool
	left    bool // its caller has gone, while the engine still holds it
	counted bool // among the engine's active ones
	err     error

	fold
	name    string // of the call that has made it
	waiting wait
	order   uint64 // of an unexpected message's arrival
	store   []byte // kept from one use to the next
}

type role uint8

const (
	sends role = iota
	sendsInStep
	receives
	probes
	internal
)

// A fold combines the bytes that arrive with others, which spares a copy.
type fold struct {
	op       Op
	with     []byte
	withLeft bool // with is the left operand
}

// apply takes the part that starts at some offset.
func (f *fold) apply(dst, arrived []byte, offset, size1 int) {
	n := len(arrived) / size1
	if a, b := arrived[:n:n], f.with[offset:][:n:n]; f.withLeft {
		f.op(dst[offset:][:n:n], b, a)
	} else {
		f.op(dst[offset:][:n:n], a, b)
	}
}

// grain divides the length of every part of a message but the last.
const grain = 16

// put takes the next part of a receive's message. One that has failed drops it.
func (r *Request) put(part []byte) {
	switch {
	case r.data == nil || len(part) == 0:
	case r.op != nil:
		r.apply(r.data, part, r.moved, r.size1)
	default:
		copy(r.data[r.moved:], part)
	}
	r.moved += len(part)
}

// A queue is requests in order.
type queue struct{ head, tail *Request }

func (q *queue) push(r *Request) {
	if r.next = nil; q.head == nil {
		q.head = r
	} else {
		q.tail.next = r
	}
	q.tail = r
}

// remove takes r, which follows before, or nil if it is the first.
func (q *queue) remove(before, r *Request) *Request {
	if before == nil {
		q.head = r.next
	} else {
		before.next = r.next
	}
	if q.tail == r {
		q.tail = before
	}
	return r
}

func (q *queue) pop() *Request { return q.remove(nil, q.head) }

// find returns the first that passes test, and the one before it.
func (q *queue) find(test func(*Request) bool) (before, r *Request) {
	for r = q.head; r != nil && !test(r); r = r.next {
		before = r
	}
	return before, r
}

func (e *Engine) newRequest() *Request {
	if e.spare.head == nil {
		return &Request{}
	}
	e.spares--
	return e.spare.pop()
}

func (e *Engine) recycle(r *Request) {
	const most = 64
	if !r.left && e.spares < most {
		*r = Request{store: r.store}
		e.spare.push(r)
		e.spares++
	}
}

// keep gives r bytes of its own. Credit bounds their number, so it must not hold on to many more.
func (r *Request) keep(size int) {
	if cap(r.store) > 2*size+line {
		r.store = nil
	}
	r.store = slices.Grow(r.store[:0], size)
	r.data = r.store[:size]
}
