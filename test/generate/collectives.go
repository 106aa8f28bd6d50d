package generate

import "fmt"

// This file holds the patterns of collective calls.

// collectiveCall returns a random collective step, without the end of its line.
func (b *builder) collectiveCall(c comm) string {
	kind := pick(b, "barrier", "bcast", "reduce", "allreduce", "gather", "scatter", "allgather", "alltoall", "scan")
	count, root := pick(b, 1, 1, 100, 20000), b.random.IntN(len(c.members))
	return fmt.Sprintf("collective kind=%s comm=%d count=%d root=%d", kind, c.number, count, root)
}

func (b *builder) collective(c comm) {
	call := b.collectiveCall(c)
	for _, rank := range c.members {
		b.mayPause(rank, usual)
		b.step(rank, "%s", call)
	}
}

func (b *builder) barrier(c comm) {
	b.stepAll(c, "collective kind=barrier comm=%d count=0 root=0", c.number)
}

// directCollective makes a collective twice. One rank's first call goes straight to the library.
// If the recorder missed that call, the rank would seem to lag behind the others from then on.
func (b *builder) directCollective(c comm) {
	call, members := b.collectiveCall(c), b.shuffled(c)
	b.step(members[0], "%s direct=yes", call)
	b.stepAll(comm{c.number, members[1:]}, "%s", call)
	b.mayPause(members[len(members)-1], veryLikely)
	b.stepAll(c, "%s", call)
	b.transfer(b.newMessage(c, members[1], members[0]))
}

// nonblockingCollective has a collective under way during another pattern.
func (b *builder) nonblockingCollective(c comm) {
	call, request := b.collectiveCall(c), b.newNumber()
	for _, rank := range c.members {
		b.mayPause(rank, usual)
		b.step(rank, "%s request=%d", call, request)
	}
	b.pattern(c)
	for _, rank := range c.members {
		b.mayPause(rank, usual)
		b.wait(rank, request)
	}
}

// slowOperator reduces with an operator of the program's own, inside which the root may pause.
func (b *builder) slowOperator(c comm) {
	root, routine := pick(b, c.members...), b.newNumber()
	b.inRoutine(routine, []int{root}, func() { b.mayPauseOutsideMPI(root, likely) })
	b.stepAll(c, "collective kind=%s comm=%d count=%d root=%d operator=%d",
		pick(b, "reduce", "allreduce"), c.number, pick(b, 1, 20000), c.rankOf(root), routine)
}
