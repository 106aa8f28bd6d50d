package generate

// scene adds one random scene among the members of a communicator.
func (b *builder) scene(c comm) {
	const deepest = 2
	scenes := []func(comm){
		b.roundTrip, b.exchange, b.ring, b.manager, b.eitherSender,
		b.collective, b.collective, b.directCollective, b.slowOperator,
	}
	if b.depth < deepest {
		scenes = append(scenes, b.cancelledReceive, b.earlyWildcard, b.earlySend, b.nonblockingCollective)
	}
	// Libraries differ in what else they allow in a callback.
	if b.depth < deepest && !b.inCallback {
		scenes = append(scenes, b.newCommunicator, b.intercommunicator, b.attributeCallback)
		scenes = append(scenes, b.failedCall, b.failedCall, b.failedCall)
		scenes = append(scenes, b.threadScenes()...)
		if b.setting == OneHost { // Not every library has windows over TCP.
			scenes = append(scenes, b.window)
		}
	}
	b.depth++
	pick(b, scenes...)(c)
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

// finalize ends MPI, sometimes with a last scene inside MPI_Finalize.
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
