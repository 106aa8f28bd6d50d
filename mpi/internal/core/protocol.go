package core

import (
	"bytes"
	"unsafe"
)

// cost is what an eager message takes of its sender's credit. One that would overdraw that is offered instead, so a sender that runs ahead comes to wait.
func cost(size int64) int { return int(size) + int(unsafe.Sizeof(Request{})) }

func (e *Engine) send(r *Request) {
	p := e.peer(r.rank)
	if r.size = int64(len(r.data)); r.role == sends && len(r.data) <= e.window/8 && cost(r.size) <= p.credit {
		r.kind = eager
		p.credit -= cost(r.size)
	} else {
		p.lastID++
		r.kind, r.id = offer, p.lastID
	}
	p.last = r.header
	e.enqueue(p, r)
}

// sendAtOnce spares a request, for a message of one line to a rank of this host. It reports whether that has gone.
func (e *Engine) sendAtOnce(rank int32, h *header, data []byte) bool {
	p := e.peers[rank]
	if p == nil || e.closed || len(data) > line-headerSize || p.outgoing.head != nil || p.dead || cost(h.size) > p.credit {
		return false
	}
	if ring, ok := p.link.(*outRing); !ok || !ring.writeRecord(h, data) {
		return false
	}
	p.credit -= cost(h.size)
	e.steps++
	return true
}

func (e *Engine) enqueue(p *peer, r *Request) {
	p.outgoing.push(r)
	e.flush(p)
}

// signal sends a frame of the engine's own.
func (e *Engine) signal(p *peer, h header, data []byte) {
	r := e.newRequest()
	r.header, r.data, r.role = h, data, internal
	e.enqueue(p, r)
}

func (e *Engine) flush(p *peer) {
	if p.link == nil || p.dead {
		e.connect(p)
		return
	}
	for r := p.outgoing.head; r != nil; r = p.outgoing.head {
		before := r.moved
		if !p.link.write(r) {
			if e.moves += uint64(r.moved - before); !p.blocked {
				p.blocked, e.blocked = true, append(e.blocked, p)
				e.wake() // so that it sleeps with a timeout
				e.hurry()
			}
			return
		}
		switch p.outgoing.pop(); {
		case r.role == internal:
			e.recycle(r)
		case r.kind == offer:
			p.offered.push(r)
		default:
			e.finish(r)
		}
	}
}

func (e *Engine) finish(r *Request) {
	if r.done = true; r.counted {
		r.counted = false
		e.active--
	}
	e.steps++
	e.wake()
}

// accepts reports whether a receive takes a message. Collectives match by order alone, and are compared afterwards.
func (r *Request) accepts(from int, h *header) bool {
	return r.context == h.context && (r.rank == from || r.rank == Any) && (r.call == 0) == (h.call == 0) && (r.tag == h.tag || r.tag == Any || r.call != 0)
}

// receive gives r the oldest message that it accepts, or has it wait for one.
func (e *Engine) receive(r *Request) {
	if !e.receiveNow(r) {
		e.posted.push(r)
	}
}

func (e *Engine) receiveNow(r *Request) bool {
	var from *peer
	var before, oldest *Request
	candidates := e.known
	if r.rank != Any {
		e.peer(r.rank)
		candidates = e.peers[r.rank : r.rank+1]
	}
	for _, p := range candidates {
		if b, m := p.unexpected.find(func(m *Request) bool { return r.accepts(p.rank, &m.header) }); m != nil && (oldest == nil || m.order < oldest.order) {
			from, before, oldest = p, b, m
		}
	}
	switch {
	case oldest == nil:
		return false
	case r.role == probes:
		e.probed(r, from, &oldest.header)
	default:
		e.handOver(from, from.unexpected.remove(before, oldest), r)
	}
	return true
}

func (e *Engine) probed(r *Request, from *peer, h *header) {
	r.rank, r.tag, r.size, r.element = from.rank, h.tag, h.size, h.element
	e.finish(r)
}

// handOver gives a receive a message that has been kept.
func (e *Engine) handOver(from *peer, m, r *Request) {
	if e.match(from, &m.header, r); m.kind == eager {
		r.put(m.data)
		e.finish(r)
	}
	e.recycle(m)
}

// match joins a receive to its message. If they do not fit, the message is dropped.
func (e *Engine) match(from *peer, h *header, r *Request) {
	if r.rank = from.rank; h.element != r.element || h.size != int64(len(r.data)) || h.call != r.call || r.call != 0 && h.tag != r.tag {
		if r.err = r.misfit(h); r.err != nil {
			r.data = nil
		}
	}
	r.tag, r.size = h.tag, h.size
	if h.kind == offer {
		from.cleared.push(r)
		e.signal(from, header{kind: clearing, id: h.id, size: min(h.size, int64(len(r.data)))}, nil)
	} else {
		e.repay(from, h.size)
	}
}

// repay gives back the credit of an eager message that has been received.
func (e *Engine) repay(from *peer, size int64) {
	if from.owed += cost(size); from.owed >= e.window/2 {
		e.signal(from, header{kind: credit, size: int64(from.owed)}, nil)
		from.owed = 0
	}
}

// takePosted returns the first receive that accepts a message, or nil.
func (e *Engine) takePosted(from *peer, h *header) *Request {
	var before *Request
	for r := e.posted.head; r != nil; before, r = r, r.next {
		if r.role == receives && r.accepts(from.rank, h) {
			return e.posted.remove(before, r)
		}
	}
	return nil
}

// arrive takes the header of a peer's next frame. Its payload must then go to take.
func (e *Engine) arrive(p *peer, h *header) {
	switch p.left = h.payload(); h.kind {
	case clearing:
		r := p.offered.remove(p.offered.find(func(r *Request) bool { return r.id == h.id }))
		r.kind, r.size, r.started = delivery, h.size, false
		e.enqueue(p, r)
		return
	case credit:
		p.credit += int(h.size)
		return
	case delivery:
		p.into = p.cleared.pop()
	case offer, eager:
		if p.into = e.takePosted(p, h); p.into != nil {
			if e.match(p, h, p.into); h.kind == offer {
				p.into = nil
				return
			}
			break
		}
		fallthrough
	default:
		p.into = e.newRequest()
		p.into.header, p.into.role = *h, internal
		p.into.keep(p.left)
	}
	if p.left == 0 {
		e.land(p)
	}
}

// take takes the next part of a payload.
func (e *Engine) take(p *peer, part []byte) {
	p.into.put(part)
	e.took(p, len(part))
}

func (e *Engine) took(p *peer, n int) {
	e.moves += uint64(n)
	if p.left -= n; p.left == 0 {
		e.land(p)
	}
}

// land ends a frame. A receive may have been posted while an unexpected message was arriving.
func (e *Engine) land(p *peer) {
	m := p.into
	switch p.into = nil; {
	case m.role != internal:
		e.finish(m)
	case m.kind == news:
		e.spread(notice{m.context, m.call.number(), int(m.tag), string(m.data)})
	default:
		if r := e.takePosted(p, &m.header); r != nil {
			e.handOver(p, m, r)
			return
		}
		e.arrived++
		m.order = e.arrived
		p.unexpected.push(m)
		for {
			before, r := e.posted.find(func(r *Request) bool { return r.accepts(p.rank, &m.header) })
			if r == nil {
				break
			}
			e.probed(e.posted.remove(before, r), p, &m.header)
		}
	}
}

// abandon frees a caller's bytes from a request that is not done. A send may still be delivered.
func (e *Engine) abandon(r *Request, err error) {
	if before, found := e.posted.find(func(other *Request) bool { return other == r }); found != nil {
		e.posted.remove(before, r)
	} else if r.left = true; r.role == receives || e.closed || e.peer(r.rank).dead {
		r.data = nil
	} else {
		r.data = bytes.Clone(r.data)
	}
	r.err = err
	e.finish(r)
}
