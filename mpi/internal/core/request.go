package core

import "slices"

// This file holds requests: their state, how they take data and end, and their reuse.

// Any matches any source, or any tag.
const Any = -1

// A Type identifies the elements of a message.
type Type struct {
	ID   uint32 // a reflect.Kind, or a hash of the layout of a struct or array
	Size int
}

// An Op sets dst to a combined with b. It is really a function of typed slices, so the lengths of the slices that it
// is given count elements, not bytes.
type Op func(dst, a, b []byte)

// A Request is a send, a receive or a probe. The engine also uses requests for its own frames, and to hold unexpected
// messages.
type Request struct {
	next *Request // a request is in at most one queue
	header
	data        []byte
	transferred int  // the bytes of the payload that have been sent or received
	ringStarted bool // the frame's first record is in the ring
	headerSent  int  // the bytes of the header that are in the socket

	comm        *communicator
	rank        int // the peer, or Any
	role        role
	elementSize int
	done        bool
	abandoned   bool // its caller has returned while it is still in a queue, so it must not be reused
	background  bool // it is counted in Engine.backgroundCount
	err         error

	fusedOp
	callName string // the MPI call that made it
	waiter   waiter
	arrival  uint64 // for an unexpected message: its number in the order of arrival
	buffer   []byte // holds an unexpected message, and is kept from one use of the request to the next
}

// A role says what a request is for. The sends come first, so that role >= roleRecv tests for all the others.
type role uint8

const (
	roleSend role = iota
	roleSsend
	roleRecv
	roleProbe
	roleInternal
)

// A fusedOp applies a reduction's operator to data as they arrive, which saves copying them to a buffer first.
type fusedOp struct {
	op            Op     // nil for a plain receive
	operand       []byte // the local operand
	operandIsLeft bool
}

// apply combines the part of a message that starts at offset with the same part of the operand, into that of dst.
func (f *fusedOp) apply(dst, part []byte, offset, elementSize int) {
	n := len(part) / elementSize
	remote, local := part[:n:n], f.operand[offset:][:n:n]
	if f.operandIsLeft {
		f.op(dst[offset:][:n:n], local, remote)
	} else {
		f.op(dst[offset:][:n:n], remote, local)
	}
}

// partAlignment divides the length of every part but the last that a fusedOp is given. So an element whose size
// divides it is never cut in two.
const partAlignment = 16

// store takes the next part of a receive's message. A receive that has failed has no data, and drops the part.
func (r *Request) store(part []byte) {
	switch {
	case r.data == nil || len(part) == 0:
	case r.op != nil:
		r.apply(r.data, part, r.transferred, r.elementSize)
	default:
		copy(r.data[r.transferred:], part)
	}
	r.transferred += len(part)
}

// useOwnBuffer points r.data at size bytes of the request's own buffer. A buffer that is much larger is dropped,
// because credit counts only the bytes of messages, and would otherwise not bound the memory that they take.
func (r *Request) useOwnBuffer(size int) {
	if cap(r.buffer) > 2*size+cacheLine {
		r.buffer = nil
	}
	r.buffer = slices.Grow(r.buffer[:0], size)
	r.data = r.buffer[:size]
}

// finish marks a request as done, and wakes whoever waits for it.
func (e *Engine) finish(r *Request) {
	r.done = true
	if r.background {
		r.background = false
		e.backgroundCount--
	}
	e.completions++
	e.wake()
}

// abandon fails a request that is not done, and makes sure that the engine no longer uses the caller's buffer.
//
// A receive that has no message yet is withdrawn. Any other request must stay in its queue, since the peer's frames
// may refer to it: a receive drops the rest of its message, and a send goes on from a copy.
func (e *Engine) abandon(r *Request, err error) {
	if previous, found := e.posted.find(func(other *Request) bool { return other == r }); found != nil {
		e.posted.remove(previous, r)
	} else {
		r.abandoned = true
		if r.role == roleRecv || e.closed || e.peer(r.rank).dead {
			r.data = nil
		} else {
			r.data = slices.Clone(r.data)
		}
	}
	r.err = err
	e.finish(r)
}

func (e *Engine) newRequest() *Request {
	if e.freeList.head == nil {
		return &Request{}
	}
	e.freeCount--
	return e.freeList.pop()
}

// recycle keeps a request for newRequest, unless it is still in a queue.
func (e *Engine) recycle(r *Request) {
	const maxFree = 64
	if !r.abandoned && e.freeCount < maxFree {
		*r = Request{buffer: r.buffer}
		e.freeList.push(r)
		e.freeCount++
	}
}
