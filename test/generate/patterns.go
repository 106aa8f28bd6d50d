package generate

// This file picks patterns, and writes the start and the end of a program.

// pattern adds one random pattern among the members of a communicator.
func (b *builder) pattern(c comm) {
	const maxDepth = 2
	patterns := []func(comm){
		b.roundTrip, b.exchange, b.ring, b.manager, b.eitherSender,
		b.collective, b.collective, b.directCollective, b.slowOperator,
	}
	if b.depth < maxDepth {
		patterns = append(patterns, b.cancelledReceive, b.earlyWildcard, b.earlySend, b.nonblockingCollective)
	}
	// Libraries differ in what else they allow in a callback.
	if b.depth < maxDepth && !b.inCallback {
		patterns = append(patterns, b.newCommunicator, b.intercommunicator, b.attributeCallback)
		patterns = append(patterns, b.failedCall, b.failedCall, b.failedCall)
		patterns = append(patterns, b.threadPatterns()...)
		if b.setting == OneHost { // Not every library has windows over TCP.
			patterns = append(patterns, b.window)
		}
	}
	b.depth++
	pick(b, patterns...)(c)
	b.depth--
}

// initialize starts MPI, at any level of thread support and not always on a process's first thread.
func (b *builder) initialize() {
	b.level = pick(b, single, single, funneled, serialized, multiple, multiple)
	for _, rank := range b.world.members {
		if b.level != single && b.oneIn(4) {
			b.moveToSecondThread(rank)
		}
		if b.level == multiple && b.oneIn(2) {
			b.startEarlyThread(rank)
		}
	}
	b.mayPauseOutsideMPI(pick(b, b.world.members...), usual)
	b.stepAll(b.world, "init level=%s", b.level)
}

// finalize ends MPI, sometimes with a last pattern inside MPI_Finalize.
func (b *builder) finalize() {
	for _, rank := range b.world.members {
		if b.early[rank] != 0 {
			b.sendFromThread(b.world, rank)
		}
	}
	if b.oneIn(3) {
		b.finalizeCallback()
	}
	b.mayPause(pick(b, b.world.members...), usual)
	b.stepAll(b.world, "finalize")
}
