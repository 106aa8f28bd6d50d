package generate

// This file holds the patterns in which ranks wait for a slow or broken network.

// networkPattern starts most programs with a pattern in which ranks wait for the network, and none of them pauses.
func (b *builder) networkPattern() {
	if b.oneIn(4) {
		return
	}
	pick(b, b.longTransfer, b.longTransfer, b.smallSends)()
	b.longWait = true
}

// longTransfer has a sender wait for the answer to a message that is still on its way. The receiver may
// have a wildcard receive with the same tag open, which the third rank has matched long before.
func (b *builder) longTransfer() {
	order := b.shuffled(b.world)
	sender, receiver, third := order[0], order[1], order[2]
	note, noteRequest, wildcard := b.newMessage(b.world, third, receiver), b.newNumber(), !b.oneIn(5)
	if wildcard {
		b.step(receiver, "irecv %s request=%d any=source", note.receiving(), noteRequest)
		b.step(third, "send %s mode=synchronous", note.sending())
	}
	b.barrier(b.world)
	if !b.oneIn(5) {
		b.step(third, "pause how=%s length=long", pick(b, "call_mpi", "call_mpi", "call_mpi", "poll", "sleep"))
	}
	answer, sent, answered := b.newMessage(b.world, receiver, sender), b.newNumber(), b.newNumber()
	b.step(sender, "isend comm=0 to=%d tag=%d count=long mode=%s request=%d",
		receiver, note.tag, pick(b, "standard", "synchronous"), sent)
	b.step(sender, "irecv %s request=%d", answer.receiving(), answered)
	b.step(sender, "wait how=%s requests=%d,%d", pick(b, "all", "all", "each", "any"), answered, sent)
	b.step(receiver, "recv comm=0 from=%d tag=%d count=long", sender, note.tag)
	b.step(receiver, "send %s mode=%s", answer.sending(), b.sendMode())
	if wildcard {
		b.wait(receiver, noteRequest)
	}
}

// smallSends has two ranks send to each other before they receive, while the network between them is down.
// That relies on buffering, but every library buffers 1 KiB.
func (b *builder) smallSends() {
	const cutOff = 1 // An outage is of the links of this rank's host.
	peer, tag, count := pick(b, 0, 2), b.newTag(), pick(b, 1, 100, 256)
	b.step(cutOff, "pause how=outage length=long")
	b.step(peer, "pause how=await_outage length=long")
	for _, m := range []message{{b.world, cutOff, peer, tag, count}, {b.world, peer, cutOff, tag, count}} {
		b.step(m.from, "send %s mode=standard", m.sending())
		m.from, m.to = m.to, m.from
		b.step(m.to, "recv %s", m.receiving())
	}
}
