package generate

import "slices"

// This file holds the patterns that make communicators.

// newCommunicator makes a communicator, runs a pattern on it and frees it.
func (b *builder) newCommunicator(parent comm) {
	c := comm{b.newNumber(), parent.members}
	b.mayPause(pick(b, parent.members...), usual)
	switch pick(b, "dup", "idup", "split", "split") {
	case "dup":
		b.stepAll(parent, "dup comm=%d new=%d", parent.number, c.number)
	case "idup":
		request := b.newNumber()
		b.stepAll(parent, "dup comm=%d new=%d request=%d", parent.number, c.number, request)
		for _, rank := range parent.members {
			b.wait(rank, request)
		}
	case "split":
		order := b.shuffled(parent)
		c.members = order[:2+b.random.IntN(len(order)-1)]
		b.split(parent, c.number, order, len(c.members))
	}
	b.pattern(c)
	b.mayPause(pick(b, parent.members...), usual)
	b.stepAll(parent, "comm_free comm=%d", c.number)
}

// split gives the first so many ranks of an order one communicator, and the rest another with the same number.
func (b *builder) split(parent comm, number int, order []int, first int) {
	for key, rank := range order {
		b.step(rank, "split comm=%d new=%d color=%d key=%d", parent.number, number, min(key/first, 1), key)
	}
}

// intercommunicator joins two groups, passes messages between them, and merges them for another pattern.
func (b *builder) intercommunicator(parent comm) {
	order := b.shuffled(parent)
	first := 1 + b.random.IntN(len(order)-1)
	groups := [][]int{order[:first], order[first:]}
	local, inter, merged, tag := b.newNumber(), b.newNumber(), b.newNumber(), b.newTag()
	b.split(parent, local, order, first)
	for side, group := range groups {
		b.mayPause(pick(b, group...), usual)
		b.stepAll(comm{local, group}, "intercomm comm=%d peers=%d leader=%d tag=%d new=%d",
			local, parent.number, parent.rankOf(groups[1-side][0]), tag, inter)
	}
	for side, group := range groups {
		remote := groups[1-side]
		from, to, tag := pick(b, group...), pick(b, remote...), b.newTag()
		b.mayPause(from, usual)
		b.step(from, "send comm=%d to=%d tag=%d count=1 mode=%s", inter, slices.Index(remote, to), tag, b.sendMode())
		b.step(to, "recv comm=%d from=%d tag=%d count=1%s", inter, slices.Index(group, from), tag, b.wildcard())
	}
	b.mayPause(pick(b, order...), usual)
	b.stepAll(parent, "collective kind=barrier comm=%d count=0 root=0", inter)
	for side, group := range groups {
		b.stepAll(comm{local, group}, "merge comm=%d high=%d new=%d", inter, side, merged)
	}
	b.pattern(comm{merged, order})
	for _, number := range []int{merged, inter, local} {
		b.stepAll(parent, "comm_free comm=%d", number)
	}
}
