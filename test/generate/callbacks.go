package generate

// This file holds the patterns in which the library calls the program's own functions.

// patternInCallback has some ranks run their part of a pattern in a new routine, whose number it returns.
func (b *builder) patternInCallback(c comm, ranks []int) int {
	routine := b.newNumber()
	b.inCallback = true
	b.inRoutine(routine, ranks, func() {
		b.mayPause(pick(b, ranks...), veryLikely)
		b.pattern(c)
	})
	b.inCallback = false
	return routine
}

// attributeCallback runs a pattern inside MPI_Comm_dup or MPI_Comm_free, from an attribute's copy or delete function.
func (b *builder) attributeCallback(c comm) {
	ranks := b.some(c)
	routine := b.patternInCallback(c, ranks)
	for _, rank := range ranks {
		b.step(rank, "callback in=%s routine=%d", pick(b, "dup", "free"), routine)
	}
}

// finalizeCallback runs a pattern inside MPI_Finalize, from the delete function of an attribute of MPI_COMM_SELF.
func (b *builder) finalizeCallback() {
	ranks := b.some(b.world)
	routine := b.patternInCallback(b.world, ranks)
	for _, rank := range ranks {
		b.step(rank, "callback in=finalize routine=%d", routine)
	}
}

// failedCall has a rank make a call with a bad argument and recover, before another pattern.
func (b *builder) failedCall(c comm) {
	members := b.shuffled(c)
	rank, peer, bystander := members[0], members[1], members[len(members)-1]
	call, tag, handler := pick(b, "recv", "recv", "send", "bcast", "truncated"), b.newTag(), b.newNumber()
	recovery := pick(b, "errors_return", "handler_returns", "throw", "throw", "longjmp", "longjmp")
	switch {
	case call == "truncated":
		b.step(peer, "send %s mode=standard", message{c, peer, rank, tag, 2}.sending())
		recovery = "errors_return"
	case b.level == multiple: // A jump out of the library would leave its locks held.
		recovery = pick(b, "errors_return", "handler_returns")
	}
	if recovery != "errors_return" {
		b.inRoutine(handler, []int{rank}, func() { b.mayPauseOutsideMPI(rank, usual) })
	}
	b.step(rank, "fail call=%s comm=%d peer=%d tag=%d recovery=%s handler=%d",
		call, c.number, c.rankOf(peer), tag, recovery, handler)
	b.mayPause(bystander, veryLikely)
	pick(b, b.pattern, b.collective, b.barrier)(c)
}
