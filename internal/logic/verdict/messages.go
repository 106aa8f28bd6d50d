package verdict

import "github.com/rankrun/rankrun/internal/model/evidence"

// This file finds what a send, a receive or a probe depends on.

// replayReceives finds the dependencies of rank n's receives and probes. It must have run for all ranks before any
// send is looked at, because a send depends on whether some receive takes its message.
func (b *builder) replayReceives(n int32, rank Rank) {
	m := matcher{pending: b.pending}
	for i, op := range rank.Posted {
		if op.Kind.IsCollective() || op.Kind.IsSend() {
			continue
		}
		c, own := b.membership(n, op.Comm)
		if c == nil {
			continue
		}
		if b.receives[n] == nil {
			b.receives[n] = make([]dependency, len(rank.Posted))
		}
		b.receives[n][i] = b.receiveDependency(&m, op, c, rank.peer(i), own)
		if m.gaveUp() {
			b.countsInconsistent[op.Comm] = true
		}
	}
}

// receiveDependency replays a receive or a probe. from and to are comm ranks.
func (b *builder) receiveDependency(m *matcher, op evidence.Op, c *Comm, from, to int32) dependency {
	senders, sendersCounted := c.WorldRank(from), c.isCounted(from)
	if from == evidence.Any {
		senders, sendersCounted = b.nodesOf(c).possibleSenders(to)
	}
	switch hasMessage, sender := m.replay(op, from, to, sendersCounted); {
	case hasMessage == yes:
		return dependOn(c.WorldRank(sender), matched)
	case hasMessage == no && sendersCounted && c.isCounted(to):
		return dependOn(senders, blocked)
	}
	return dependOn(senders, unclear)
}

// sendDependency returns what a send depends on. from and to are comm ranks.
func (b *builder) sendDependency(op evidence.Op, c *Comm, from, to int32) dependency {
	if op.Kind == evidence.Buffered {
		return dependOn(none, matched)
	}
	sender, receiver := c.WorldRank(from), c.WorldRank(to)
	if !c.isCounted(from) || !c.isCounted(to) {
		return dependOn(receiver, unclear)
	}
	crossesHosts := b.Ranks[sender].Host != b.Ranks[receiver].Host
	switch hasReceive := b.pending.hasReceive(op, from, to); {
	case hasReceive == perhaps:
		return dependOn(receiver, unclear)
	case hasReceive == yes:
		return dependOn(receiver, matched)
	case op.Kind == evidence.Synchronous || op.Kind == evidence.Send && b.IsUnbuffered:
		return dependOn(receiver, blocked)
	case op.Bytes <= maxEagerBytes && crossesHosts && !b.Ranks[receiver].isFinished():
		// So small a send needs no receive, and can be waiting only for the network.
		return dependOn(receiver, matched)
	case op.Bytes < minRendezvousBytes && b.networkBetween(sender, receiver).busy:
		return dependOn(receiver, matched)
	}
	return dependOn(receiver, blockedUnlessBuffered)
}

// noteUnmatched records that Posted[i] of rank n has no partner. Each rank keeps one such operation to be reported:
// its first receive, or else its first send.
func (b *builder) noteUnmatched(n int32, i int) {
	posted := b.Ranks[n].Posted
	kept := b.unmatched[n]
	if kept == none || posted[kept].Kind.IsSend() && !posted[i].Kind.IsSend() {
		b.unmatched[n] = int32(i)
	}
}
