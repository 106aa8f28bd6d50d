package core

import (
	"fmt"
	"reflect"
	"slices"
)

// This file finds messages that do not fit their receive or their collective, and words the errors.

// checkMessage returns what is wrong with a message that a receive has matched, or nil.
// A point-to-point message may be shorter than the buffer, but a collective's must agree in everything.
func (r *Request) checkMessage(h *header) error {
	from := r.comm.commRankOf(r.rank)
	switch {
	case r.call != 0 && (h.call != r.call || h.tag != r.tag || h.size != int64(len(r.data)) || h.typeID != r.typeID):
		return r.comm.mismatchError(len(r.data), r.rank, h)
	case h.typeID != r.typeID && h.size > 0:
		return fmt.Errorf("%w: rank %d has sent %s with tag %d, and the buffer holds %s",
			ErrType, from, typeName(h.typeID), h.tag, typeName(r.typeID))
	case h.size > int64(len(r.data)):
		return fmt.Errorf("%w: rank %d has sent %d elements with tag %d, and there is room for %d",
			ErrTruncated, from, int(h.size)/r.elementSize, h.tag, len(r.data)/r.elementSize)
	}
	return nil
}

func typeName(id uint32) string {
	if id <= uint32(reflect.UnsafePointer) { // That is the last reflect.Kind.
		return reflect.Kind(id).String()
	}
	return fmt.Sprintf("a struct or array (layout %x)", id)
}

// checkUnexpected looks, during a collective, for an unexpected message which shows that a peer has made another call.
// That is one from an earlier collective, or from a different one of the same number. One from a later collective only
// shows that the peer is ahead.
func (c *communicator) checkUnexpected() error {
	for _, p := range c.usedPeers {
		_, m := p.unexpected.find(func(m *Request) bool { return m.commID == c.id && m.call != 0 })
		if m == nil {
			continue
		}
		if age := c.call.since(m.call); age > 0 || age == 0 && (m.call != c.call || m.tag != c.root) {
			return c.mismatchError(unknownSize, p.rank, &m.header)
		}
	}
	return nil
}

// checkUnreceived looks, once all ranks have made their last call, for a collective's message that this rank has not
// received. It skips communicators that have a notice, since their failure has been reported.
func (e *Engine) checkUnreceived() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for !e.closed && e.poll() {
		e.pollDescriptors()
	}
	for _, p := range e.usedPeers {
		for m := p.unexpected.head; m != nil; m = m.next {
			c := e.comms[m.commID]
			if c == nil || m.call == 0 {
				continue
			}
			if !slices.ContainsFunc(e.notices, func(n notice) bool { return n.commID == c.id }) {
				return c.mismatchError(unknownSize, p.rank, &m.header)
			}
		}
	}
	return nil
}

// mismatchError names two calls: the one that a rank's message belongs to, and this rank's own of the same number.
// expectedBytes is the size of the message that this rank waits for, or unknownSize.
func (c *communicator) mismatchError(expectedBytes, rank int, h *header) error {
	own := c.call.describe(c.root, c.element.ID, expectedBytes)
	if age := c.call.since(h.call); age > 0 {
		own = c.describeEarlier(h.call.number())
	} else if age < 0 && !c.busy {
		own = "Finalize"
	}
	theirs := h.call.describe(h.tag, h.typeID, int(h.size))
	return fmt.Errorf("%w: rank %d called %s, and rank %d called %s",
		ErrMismatch, c.commRank, own, c.commRankOf(rank), theirs)
}
