package core

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The errors that callers may test for.
var (
	ErrTruncated = errors.New("the message is longer than the buffer")
	ErrType      = errors.New("the element types differ")
	ErrMismatch  = errors.New("the collective calls do not match")
	ErrRankDead  = errors.New("a rank is lost")
	ErrFinalized = errors.New("the rank has called Finalize")
	errBroken    = errors.New("the communicator's collectives are broken")
)

// misfit returns what is wrong with a message for its receive, or nil.
func (r *Request) misfit(h *header) error {
	switch from := r.group.placeOf(r.rank); {
	case r.call != 0 && (h.call != r.call || h.tag != r.tag || h.size != int64(len(r.data)) || h.element != r.element):
		return r.group.mismatch(len(r.data), r.rank, h)
	case h.element != r.element && h.size > 0:
		return fmt.Errorf("%w: rank %d has sent %s with tag %d, and the buffer holds %s", ErrType, from, typeName(h.element), h.tag, typeName(r.element))
	case h.size > int64(len(r.data)):
		return fmt.Errorf("%w: rank %d has sent %d elements with tag %d, and there is room for %d", ErrTruncated, from, int(h.size)/r.size1, h.tag, len(r.data)/r.size1)
	}
	return nil
}

// A notice tells all ranks of a fault, so that none waits for ever. Each passes it on to the ranks that it has a link with.
type notice struct {
	context uint64 // of a communicator whose collectives are broken; 0 if a rank is dead
	from    uint32 // the first of those collectives
	rank    int    // that is dead
	text    string
}

func (e *Engine) spread(n notice) {
	if slices.ContainsFunc(e.notices, func(known notice) bool {
		return known.context == n.context && known.rank == n.rank && known.from <= n.from
	}) {
		return
	}
	if e.notices = append(e.notices, n); n.context == 0 {
		e.peer(n.rank).dead = true
	}
	for _, p := range e.known {
		if p.link != nil || p.calling {
			e.passNotices(p)
		}
	}
	e.wake()
}

func (e *Engine) passNotices(p *peer) {
	for ; p.told < len(e.notices) && !p.dead && p.rank != e.Rank; p.told++ {
		n := e.notices[p.told]
		e.signal(p, header{kind: news, context: n.context, call: callID(n.from), tag: int32(n.rank), size: int64(len(n.text))}, []byte(n.text))
	}
}

// bury first takes what the peer has left in shared memory.
func (e *Engine) bury(p *peer, how string) {
	for more := true; more; {
		more = e.pollRings()
	}
	e.spread(notice{rank: p.rank, text: fmt.Sprintf("rank %d of the world %s", p.rank, how)})
}

// fault returns why a request can never be done, or nil.
func (e *Engine) fault(r *Request) error {
	if e.closed {
		return e.ended
	}
	for _, n := range e.notices {
		switch {
		case n.context == 0 && (n.rank == r.rank || (r.rank == Any || r.call != 0) && r.group.placeOf(n.rank) >= 0):
			return fmt.Errorf("%w: %s", ErrRankDead, n.text)
		case n.context != r.context || r.call == 0 || r.call.number() < n.from:
		case strings.HasPrefix(n.text, ErrMismatch.Error()):
			return fmt.Errorf("%w%s", ErrMismatch, strings.TrimPrefix(n.text, ErrMismatch.Error()))
		default:
			return fmt.Errorf("%w: %s", errBroken, n.text)
		}
	}
	return nil
}

// isOver reports whether a request is done, and ends it if it never can be.
func (e *Engine) isOver(r *Request) bool {
	if !r.done && (len(e.notices) > 0 || e.closed) {
		if err := e.fault(r); err != nil {
			e.abandon(r, err)
		}
	}
	return r.done
}

// strays returns the error of a message that belongs to a collective which this rank has not made, or nil.
func (g *group) strays() error {
	for _, p := range g.known {
		_, m := p.unexpected.find(func(m *Request) bool { return m.context == g.id && m.call != 0 })
		if m == nil {
			continue
		}
		if age := int32(g.call.number() - m.call.number()); age > 0 || age == 0 && (m.call != g.call || m.tag != g.root) {
			return g.mismatch(-1, p.rank, &m.header)
		}
	}
	return nil
}

// leftOver returns the error of a collective's message that this rank has not taken, when all have made their last call.
func (e *Engine) leftOver() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for !e.closed && e.poll() {
		e.pollKernel()
	}
	for _, p := range e.known {
		for m := p.unexpected.head; m != nil; m = m.next {
			g := e.groups[m.context]
			if g != nil && m.call != 0 && !slices.ContainsFunc(e.notices, func(n notice) bool { return n.context == g.id }) {
				return g.mismatch(-1, p.rank, &m.header)
			}
		}
	}
	return nil
}

// mismatch names the call of a rank's message, and this rank's own of that number. expected is the bytes that it waits for, or -1.
func (g *group) mismatch(expected, rank int, h *header) error {
	own := g.call.describe(g.root, g.element.ID, expected)
	if int32(g.call.number()-h.call.number()) > 0 {
		own = g.recall(h.call.number())
	} else if !g.busy && g.call.number() != h.call.number() {
		own = "Finalize"
	}
	return fmt.Errorf("%w: rank %d called %s, and rank %d called %s", ErrMismatch, g.place, own, g.placeOf(rank), h.call.describe(h.tag, h.element, int(h.size)))
}
