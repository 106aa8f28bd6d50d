package generate

// This file holds the one-sided pattern.

// window has one member read another's memory, under one of MPI's three kinds of synchronization.
func (b *builder) window(c comm) {
	window := b.newNumber()
	origin, target := b.pair(c)
	on := func(rank int, step string, peer int) {
		b.mayPause(rank, usual)
		b.step(rank, "%s window=%d peer=%d", step, window, c.rankOf(peer))
	}
	b.mayPause(pick(b, c.members...), usual)
	b.stepAll(c, "win_allocate comm=%d window=%d", c.number, window)
	switch pick(b, "fence", "post", "lock") {
	case "fence":
		b.stepAll(c, "win_fence window=%d", window)
		on(origin, "get", target)
		b.stepAll(c, "win_fence window=%d", window)
	case "post":
		on(target, "win_post", origin)
		on(origin, "win_start", target)
		on(origin, "get", target)
		on(origin, "win_complete", target)
		on(target, "win_wait", origin)
	case "lock":
		for _, rank := range c.members { // They all want the lock, and one may pause while it holds it.
			on(rank, "win_lock", target)
			on(rank, "get", target)
			on(rank, "win_unlock", target)
		}
	}
	b.stepAll(c, "win_free window=%d", window)
}
