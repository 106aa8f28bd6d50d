package core

import "unsafe"

// This file holds the sending side of the protocol: the choice of eager or rendezvous, and the queue of frames.

// creditCost returns the credit that an eager message takes: its data, and the request that the receiver holds it in.
func creditCost(size int64) int { return int(size) + int(unsafe.Sizeof(Request{})) }

// postSend starts a send. A small message is eager while the credit lasts. After that it is a rendezvous, so a sender
// that runs ahead of its receiver comes to wait.
func (e *Engine) postSend(r *Request) {
	p := e.peer(r.rank)
	r.size = int64(len(r.data))
	if r.role == roleSend && len(r.data) <= e.creditLimit/8 && creditCost(r.size) <= p.credit {
		r.kind = frameEager
		p.credit -= creditCost(r.size)
	} else {
		p.lastRendezvousID++
		r.kind = frameRTS
		r.rendezvousID = p.lastRendezvousID
	}
	p.lastSent = r.header
	e.enqueue(p, r)
}

// trySendInline is the fast path for a message that fits in its header's cache line, to a peer in shared memory.
// It needs no request. If it reports false, nothing has been sent, and the caller must use postSend.
func (e *Engine) trySendInline(rank int32, h *header, data []byte) bool {
	p := e.peers[rank]
	if p == nil || e.closed || len(data) > maxInline {
		return false
	}
	if p.outgoing.head != nil || p.dead || creditCost(h.size) > p.credit {
		return false
	}
	if ring, ok := p.link.(*outRing); !ok || !ring.writeRecord(h, data) {
		return false
	}
	p.credit -= creditCost(h.size)
	e.completions++
	return true
}

// sendControl sends a frame of the engine's own: a CTS, a credit or a notice.
func (e *Engine) sendControl(p *peer, h header, payload []byte) {
	r := e.newRequest()
	r.header = h
	r.data = payload
	r.role = roleInternal
	e.enqueue(p, r)
}

func (e *Engine) enqueue(p *peer, r *Request) {
	p.outgoing.push(r)
	e.flush(p)
}

// flush writes a peer's outgoing frames until none is left or the link is full. In the latter case poll tries again.
func (e *Engine) flush(p *peer) {
	if p.link == nil || p.dead {
		e.connect(p)
		return
	}
	for r := p.outgoing.head; r != nil; r = p.outgoing.head {
		before := r.transferred
		if !p.link.write(r) {
			e.bytesMoved += uint64(r.transferred - before)
			e.markBlocked(p)
			return
		}
		p.outgoing.pop()
		switch {
		case r.role == roleInternal:
			e.recycle(r)
		case r.kind == frameRTS:
			p.awaitingCTS.push(r)
		default:
			e.finish(r)
		}
	}
}

// markBlocked notes that a peer's link is full. No event shows when it has room again, so a goroutine that sleeps
// is woken, to sleep with a timeout instead, and the timer is sped up.
func (e *Engine) markBlocked(p *peer) {
	if !p.blocked {
		p.blocked = true
		e.blocked = append(e.blocked, p)
		e.wake()
		e.tickFast()
	}
}
