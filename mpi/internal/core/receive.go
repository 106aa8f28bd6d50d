package core

// This file holds the receiving side of the protocol: matching, and what each kind of frame does when it arrives.
// A transport calls beginFrame with a header, and then takePayload with each part of the payload.

// matches reports whether a receive or a probe takes a message from a rank. A collective's receive takes the next
// collective message whatever its call and root, so that bind can report a mismatch where there would be a hang.
func (r *Request) matches(from int, h *header) bool {
	return r.commID == h.commID &&
		(r.rank == from || r.rank == Any) &&
		(r.call == 0) == (h.call == 0) &&
		(r.tag == h.tag || r.tag == Any || r.call != 0)
}

// postReceive starts a receive or a probe.
func (e *Engine) postReceive(r *Request) {
	if !e.matchUnexpected(r) {
		e.posted.push(r)
	}
}

// matchUnexpected gives r the oldest unexpected message that it matches, and reports whether there was one.
func (e *Engine) matchUnexpected(r *Request) bool {
	candidates := e.usedPeers
	if r.rank != Any {
		e.peer(r.rank) // The peer may not exist yet.
		candidates = e.peers[r.rank : r.rank+1]
	}
	var from *peer
	var oldest, beforeOldest *Request
	for _, p := range candidates {
		previous, m := p.unexpected.find(func(m *Request) bool { return r.matches(p.rank, &m.header) })
		if m != nil && (oldest == nil || m.arrival < oldest.arrival) {
			from, oldest, beforeOldest = p, m, previous
		}
	}
	switch {
	case oldest == nil:
		return false
	case r.role == roleProbe:
		e.finishProbe(r, from, &oldest.header)
	default:
		e.deliverUnexpected(from, from.unexpected.remove(beforeOldest, oldest), r)
	}
	return true
}

// takePosted removes and returns the first posted receive that matches a message, or nil. It skips probes.
func (e *Engine) takePosted(from *peer, h *header) *Request {
	var previous *Request
	for r := e.posted.head; r != nil; previous, r = r, r.next {
		if r.role == roleRecv && r.matches(from.rank, h) {
			return e.posted.remove(previous, r)
		}
	}
	return nil
}

func (e *Engine) finishProbe(r *Request, from *peer, h *header) {
	r.rank, r.tag, r.size, r.typeID = from.rank, h.tag, h.size, h.typeID
	e.finish(r)
}

// deliverUnexpected gives the buffered message m to the receive r.
func (e *Engine) deliverUnexpected(from *peer, m, r *Request) {
	e.bind(from, &m.header, r)
	if m.kind == frameEager {
		r.store(m.data)
		e.finish(r)
	}
	e.recycle(m)
}

// bind ties a receive to the message that it has matched, and answers the sender. If the message has the wrong size,
// type or collective, the receive fails and the message is dropped.
func (e *Engine) bind(from *peer, h *header, r *Request) {
	r.rank = from.rank
	if h.typeID != r.typeID || h.size != int64(len(r.data)) || h.call != r.call || r.call != 0 && h.tag != r.tag {
		r.err = r.checkMessage(h)
		if r.err != nil {
			r.data = nil
		}
	}
	r.tag, r.size = h.tag, h.size
	if h.kind == frameRTS {
		from.awaitingData.push(r)
		wanted := min(h.size, int64(len(r.data)))
		e.sendControl(from, header{kind: frameCTS, rendezvousID: h.rendezvousID, size: wanted}, nil)
	} else {
		e.returnCredit(from, h.size)
	}
}

// returnCredit frees the credit of an eager message that has been received. To save frames, the sender gets its
// credit back only once half of the limit has been freed.
func (e *Engine) returnCredit(from *peer, size int64) {
	from.creditOwed += creditCost(size)
	if from.creditOwed >= e.creditLimit/2 {
		e.sendControl(from, header{kind: frameCredit, size: int64(from.creditOwed)}, nil)
		from.creditOwed = 0
	}
}

// beginFrame takes the header of a peer's next frame. If a payload follows, it leaves p.incoming set.
func (e *Engine) beginFrame(p *peer, h *header) {
	p.remaining = h.payloadSize()
	switch h.kind {
	case frameCTS:
		r := p.awaitingCTS.remove(p.awaitingCTS.find(func(r *Request) bool { return r.rendezvousID == h.rendezvousID }))
		r.kind, r.size = frameData, h.size
		r.ringStarted = false
		e.enqueue(p, r)
		return
	case frameCredit:
		p.credit += int(h.size)
		return
	case frameData: // Data arrive in the order in which their CTS frames were sent.
		p.incoming = p.awaitingData.pop()
	case frameRTS, frameEager:
		p.incoming = e.takePosted(p, h)
		if p.incoming != nil {
			e.bind(p, h, p.incoming)
			if h.kind == frameRTS { // The receive now waits for a frameData.
				p.incoming = nil
				return
			}
			break
		}
		fallthrough
	default: // An unexpected message or a notice goes into a buffer of the engine's.
		p.incoming = e.newRequest()
		p.incoming.header = *h
		p.incoming.role = roleInternal
		p.incoming.useOwnBuffer(p.remaining)
	}
	if p.remaining == 0 {
		e.endFrame(p)
	}
}

// takePayload takes the next part of the current frame's payload.
func (e *Engine) takePayload(p *peer, part []byte) {
	p.incoming.store(part)
	e.countPayload(p, len(part))
}

// countPayload notes that n more bytes of the payload have been stored.
func (e *Engine) countPayload(p *peer, n int) {
	e.bytesMoved += uint64(n)
	p.remaining -= n
	if p.remaining == 0 {
		e.endFrame(p)
	}
}

// endFrame acts on a frame whose payload is complete.
func (e *Engine) endFrame(p *peer) {
	m := p.incoming
	p.incoming = nil
	switch {
	case m.role != roleInternal:
		e.finish(m)
	case m.kind == frameNotice:
		e.addNotice(decodeNotice(&m.header, m.data))
	default:
		// A matching receive may have been posted while the payload was arriving.
		if r := e.takePosted(p, &m.header); r != nil {
			e.deliverUnexpected(p, m, r)
			return
		}
		e.arrivals++
		m.arrival = e.arrivals
		p.unexpected.push(m)
		// Whatever is posted and still matches is a probe.
		for {
			previous, probe := e.posted.find(func(r *Request) bool { return r.matches(p.rank, &m.header) })
			if probe == nil {
				break
			}
			e.finishProbe(e.posted.remove(previous, probe), p, &m.header)
		}
	}
}
