package diagnose

import (
	"slices"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

const (
	// eager is a size that every library sends without waiting for a receive.
	eager = 256
	// bulky is a size that may honestly take longer than evidence.Settling to move.
	bulky = 8 << 20
	// rendezvous is a size that libraries send only once its receive is posted.
	rendezvous = 512 << 10
)

// waits is what each rank waits for.
type waits struct {
	graph     graph
	mail      mail
	state     []state             // by rank
	behind    map[int32]*mismatch // of a rank that waits at one, or past one
	otherEnds map[int32][]int32   // of a rank whose sends and receives are matched
	mayBeSlow map[int32]bool      // ranks whose calls need no other rank if the library buffers them, and may just be held up
	unmatched []int32             // by rank: a send or receive that has no partner, as an index into its Posted, or -1
}

// A state is how a wait stands, or one of its parts.
type state uint8

const (
	unclear state = iota
	needs         // it cannot end until others go on
	mayNeed       // it cannot either, if it has not ended already
	matched       // only the library keeps it from ending
	inFile        // or the file system
	states
)

// A claim is what one send, receive or collective waits for.
type claim struct {
	state state
	on    int32 // a node, or -1
	also  int32 // one that might end it too but is not to blame, or -1
	large bool
}

type builder struct {
	*world
	*waits
	leaky        map[evidence.CommID]bool
	receives     [][]claim // by rank, for each of its Posted
	sets         map[*comm]*sets
	inside       map[collective][]int32
	everyone     int32
	longStill    bool
	mayStillCopy bool
}

func findWaits(w *world) *waits {
	b := &builder{world: w, longStill: w.isLongStill(), sets: map[*comm]*sets{}, inside: map[collective][]int32{}, receives: make([][]claim, len(w.ranks)), waits: &waits{
		graph: graph{needs: make([]int32, len(w.ranks))}, state: make([]state, len(w.ranks)),
		behind: map[int32]*mismatch{}, otherEnds: map[int32][]int32{}, mayBeSlow: map[int32]bool{},
		unmatched: slices.Repeat([]int32{-1}, len(w.ranks)),
	}}
	b.mayStillCopy = w.couldStillCopy()
	b.mail, b.leaky = collectMail(w)
	b.everyone = b.graph.set(0, w.nodesWhere(func(int32, rank) bool { return true }))
	for n, r := range w.ranks {
		b.survey(int32(n), r)
	}
	for n, r := range w.ranks {
		b.connect(int32(n), r)
	}
	b.graph.seal()
	return b.waits
}

// survey notes a rank's collectives, and lets its receives take their messages.
func (b *builder) survey(n int32, r rank) {
	s := sorter{mail: b.mail}
	for i, op := range r.Posted {
		switch c, place := b.seatOf(n, op.Comm); {
		case c == nil:
		case op.Kind.IsCollective():
			b.inside[collective{c, op.Number}] = append(b.inside[collective{c, op.Number}], n)
		case !op.Kind.IsSend():
			if b.receives[n] == nil {
				b.receives[n] = make([]claim, len(r.Posted))
			}
			on, counted := c.rankOf(r.peer(i)), c.counted(r.peer(i))
			if r.peer(i) == evidence.Any {
				on, counted = b.setsOf(c).senders(place)
			}
			answer, sender := s.take(op, place, r.peer(i), counted)
			if s.looked > mostLooks {
				b.leaky[op.Comm] = true
			}
			b.receives[n][i] = receive(answer, on, c.rankOf(sender), counted && c.counted(place))
		}
	}
}

// receive takes the node of those that may send, and the rank whose message it may have.
func receive(answer answer, on, sender int32, counted bool) claim {
	switch {
	case answer == yes:
		return claim{matched, sender, -1, false}
	case answer == no && counted:
		return claim{needs, on, -1, false}
	}
	return claim{unclear, on, -1, false}
}

func (b *builder) send(n int32, op evidence.Op, c *comm, place, to int32) claim {
	peer := c.rankOf(to)
	if op.Kind == evidence.Buffered {
		return claim{matched, -1, -1, false}
	}
	if !c.counted(place) || !c.counted(to) {
		return claim{unclear, peer, -1, false}
	}
	switch answer := b.mail.isTaken(op, place, to); {
	case answer == perhaps:
		return claim{unclear, peer, -1, false}
	case answer == yes:
		return claim{matched, peer, -1, false}
	case op.Kind == evidence.Synchronous:
		return claim{needs, peer, -1, false}
	case op.Bytes <= eager && b.ranks[n].host != b.ranks[peer].host && !b.ranks[peer].finished(): // it waits for the network, if at all
		return claim{matched, peer, -1, false}
	case op.Bytes < rendezvous && b.linkBetween(n, peer).busy:
		return claim{matched, peer, -1, false}
	}
	return claim{mayNeed, peer, -1, false}
}

func (b *builder) claim(n int32, r rank, i int) (result claim) {
	op := r.Posted[i]
	switch c, place := b.seatOf(n, op.Comm); {
	case c == nil:
		return claim{unclear, -1, -1, false}
	case op.Kind.IsCollective():
		return b.collective(n, op, c, r.peer(i))
	case op.Kind.IsSend():
		result = b.send(n, op, c, place, r.peer(i))
	default:
		result = b.receives[n][i]
	}
	if b.leaky[op.Comm] {
		result.state = unclear
	}
	if (result.state == needs || result.state == mayNeed) && (b.unmatched[n] < 0 || !op.Kind.IsSend() && r.Posted[b.unmatched[n]].Kind.IsSend()) {
		b.unmatched[n] = int32(i)
	}
	result.large = op.Bytes >= bulky
	return result
}

// connect gives a rank its edges.
func (b *builder) connect(n int32, r rank) {
	g := &b.graph
	switch {
	case r.finished():
		if !r.Moving {
			g.needs[n] = never
		}
		if r.waits() {
			g.link(n, b.everyone, guesses)
		}
	case !r.waits():
	case len(r.Waits) == 0 || r.Stage == evidence.InInit:
		g.link(n, b.everyone, guesses)
	case len(r.Waits) == 1:
		b.state[n] = b.await(n, n, r, r.Waits[0])
	default: // any thread may free the others
		g.needs[n] = 1
		for _, wait := range r.Waits {
			thread := g.node(0)
			g.link(n, thread, proves|blames)
			b.state[n] = max(b.state[n], b.await(thread, n, r, wait))
		}
	}
	if r.Moving {
		g.needs[n] = 0
	}
}

// await gives node the edges of one wait of rank n. A wait for all is stuck if one part needs a rank that is stuck.
// Any other wait is stuck only if every part is accounted for, and no rank that could end one of them goes on.
func (b *builder) await(node, n int32, r rank, wait evidence.Wait) state {
	claims, count := make([]claim, len(wait.Ops)), [states]int{}
	for i, op := range wait.Ops {
		claims[i] = b.claim(n, r, op)
		count[claims[i].state]++
	}
	strangers := wait.Untracked || len(claims) == 0
	open, inTransit := strangers || count[unclear] > 0, slices.ContainsFunc(claims, func(c claim) bool { return c.state == matched && c.large })
	switch {
	case wait.Kind == evidence.ForFile || count[inFile] > 0 && count[inFile] == len(claims):
		return inFile
	case wait.Kind == evidence.ForOutsiders:
		return unclear
	case wait.Kind == evidence.ForAll && count[needs] > 0:
		b.graph.needs[node] = int32(count[needs])
		b.linkAll(node, claims, [states]use{needs: proves | blames, mayNeed: hints, matched: hints, unclear: blames})
		return needs
	case !open && count[needs]+count[mayNeed] > 0 && (count[matched] == 0 || wait.Kind == evidence.ForAll && !inTransit):
		b.graph.needs[node] = 1
		for i, c := range claims {
			if c.state != needs && b.mayBeHeldUp(n, wait.Ops[i], c) {
				b.mayBeSlow[n] = true
			}
		}
		b.linkAll(node, claims, [states]use{needs: proves | blames, mayNeed: proves | blames, matched: proves | hints})
		return needs
	case count[matched] > 0 && (wait.Kind == evidence.ForAny || !open && count[matched] == len(claims)):
		b.linkAll(node, claims, [states]use{needs: blames, mayNeed: blames, matched: hints, unclear: blames})
		for _, c := range claims {
			if c.state == matched && c.on >= 0 && b.isRank(c.on) {
				b.otherEnds[n] = append(b.otherEnds[n], c.on)
			}
		}
		return matched
	}
	b.linkAll(node, claims, [states]use{needs: blames, mayNeed: blames, matched: hints, unclear: blames})
	if strangers || slices.ContainsFunc(claims, func(c claim) bool { return c.state == unclear && c.on < 0 }) {
		b.graph.link(node, b.everyone, guesses)
	}
	return unclear
}

func (b *builder) linkAll(node int32, claims []claim, uses [states]use) {
	for _, c := range claims {
		if c.on >= 0 {
			b.graph.link(node, c.on, uses[c.state])
		}
		if c.also >= 0 {
			b.graph.link(node, c.also, uses[c.state]&proves|hints)
		}
	}
}
