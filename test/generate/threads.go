package generate

// This file holds the patterns with several threads in a rank.

// A threadLevel is the argument of MPI_Init_thread.
type threadLevel string

const (
	single     threadLevel = "single"
	funneled   threadLevel = "funneled"
	serialized threadLevel = "serialized"
	multiple   threadLevel = "multiple"
)

// threadPatterns returns the patterns that the program's level of thread support allows.
func (b *builder) threadPatterns() []func(comm) {
	sendFromThread := func(c comm) { b.sendFromThread(c, pick(b, c.members...)) }
	switch b.level {
	case serialized:
		return []func(comm){b.patternOnThreads, b.patternOnThreads, b.patternOnThreads}
	case multiple:
		return []func(comm){b.patternOnThreads, sendFromThread, sendFromThread, sendFromThread}
	default:
		return nil
	}
}

// moveToSecondThread has a rank do all that follows on a new thread.
func (b *builder) moveToSecondThread(rank int) {
	routine := b.newNumber()
	b.step(rank, "thread routine=%d", routine)
	b.step(rank, "join routine=%d", routine)
	b.routine[rank] = routine
}

// startEarlyThread starts a thread before or during MPI_Init_thread, for sendFromThread to use.
func (b *builder) startEarlyThread(rank int) {
	b.early[rank] = b.newNumber()
	b.step(rank, "thread routine=%d held=%s", b.early[rank], pick(b, "before_init", "during_init"))
}

// patternOnThreads has some ranks hand their part of a pattern to a new thread, and wait for that.
func (b *builder) patternOnThreads(c comm) {
	ranks, routine := b.some(c), b.newNumber()
	b.inRoutine(routine, ranks, func() { b.pattern(c) })
	for _, rank := range ranks {
		b.step(rank, "thread routine=%d", routine)
		b.step(rank, "join routine=%d", routine)
	}
}

// sendFromThread has two ranks receive from each other, until another thread of the first one sends.
func (b *builder) sendFromThread(c comm, rank int) {
	peer, other := b.pair(c)
	if peer == rank {
		peer = other
	}
	routine := b.early[rank]
	if routine != 0 {
		b.step(rank, "release routine=%d", routine)
		delete(b.early, rank)
	} else {
		routine = b.newNumber()
		b.step(rank, "thread routine=%d", routine)
	}
	question, answer := b.newMessage(c, rank, peer), b.newMessage(c, peer, rank)
	b.step(rank, "recv %s", answer.receiving())
	b.inRoutine(routine, []int{rank}, func() {
		b.mayPause(rank, veryLikely)
		b.step(rank, "send %s mode=%s", question.sending(), b.sendMode())
	})
	b.step(peer, "recv %s", question.receiving())
	b.step(peer, "send %s mode=%s", answer.sending(), b.sendMode())
	b.step(rank, "join routine=%d", routine)
}
