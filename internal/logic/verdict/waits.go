package verdict

import (
	"slices"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file builds the wait graph: it combines the dependencies of single operations into those of waits and ranks.

// waits holds what each rank waits for.
type waits struct {
	graph   graph
	pending pending

	// All of these are by rank.
	state        []waitState
	unmatched    []int32                       // a send or receive with no partner, as an index into Posted, or none
	heldBy       map[int32]*CollectiveMismatch // the mismatch that it waits at, or after
	matchedPeers map[int32][]int32             // the peers of its matched sends and receives
	mayBeSlow    map[int32]bool                // its wait may end without other ranks; see mayBeHeldUp
}

// A waitState is how an operation or a whole wait stands. A rank with several waits has the highest of their states.
type waitState uint8

const (
	unclear               waitState = iota
	blocked                         // it cannot end until other ranks go on
	blockedUnlessBuffered           // MPI allows it to end without them, but it has not
	matched                         // only the library or the network keeps it from ending
	inFileIO                        // only the library or the file system does
	numWaitStates
)

// A dependency is what one send, receive or collective waits for.
type dependency struct {
	state   waitState
	on      int32 // a node of the graph, or none
	alsoOn  int32 // a node that might end it too but is not to blame, or none
	isLarge bool  // it moves so much data that it may take long when all is well
}

func dependOn(node int32, state waitState) dependency {
	return dependency{state: state, on: node, alsoOn: none}
}

// A builder holds what is needed only while the waits are being found.
type builder struct {
	*World
	*waits

	countsInconsistent map[evidence.CommID]bool
	receives           [][]dependency // by rank, and then by index into its Posted
	commNodes          map[*Comm]*commNodes
	participants       map[collective][]int32 // the ranks that have begun it and not completed it
	everyone           int32                  // a node with an edge to each rank

	collectivesHadTime bool
	mayStillBeCopying  bool
}

func findWaits(w *World) *waits {
	size := len(w.Ranks)
	b := &builder{
		World: w,
		waits: &waits{
			graph:        graph{needs: make([]int32, size)},
			state:        make([]waitState, size),
			unmatched:    slices.Repeat([]int32{none}, size),
			heldBy:       map[int32]*CollectiveMismatch{},
			matchedPeers: map[int32][]int32{},
			mayBeSlow:    map[int32]bool{},
		},
		receives:           make([][]dependency, size),
		commNodes:          map[*Comm]*commNodes{},
		participants:       map[collective][]int32{},
		collectivesHadTime: collectivesHadTime(w),
		mayStillBeCopying:  mayStillBeCopying(w),
	}
	b.pending, b.countsInconsistent = collectPending(w)
	b.everyone = b.graph.addSet(0, w.nodesWhere(func(int32, Rank) bool { return true }))
	for n, rank := range w.Ranks {
		b.noteCollectives(int32(n), rank)
		b.replayReceives(int32(n), rank)
	}
	for n, rank := range w.Ranks {
		b.addRank(int32(n), rank)
	}
	b.graph.seal()
	return b.waits
}

// addRank gives rank n its needs and its edges. A rank that is given no needs may go on by itself.
func (b *builder) addRank(n int32, rank Rank) {
	g := &b.graph
	switch {
	case rank.isFinished():
		g.needs[n] = never
		if rank.IsWaiting() {
			g.addEdge(n, b.everyone, guesses)
		}
	case !rank.IsWaiting():
	case len(rank.Waits) == 0 || rank.IsInInit():
		g.addEdge(n, b.everyone, guesses)
	case len(rank.Waits) == 1:
		b.state[n] = b.addWait(n, n, rank.Waits[0])
	default:
		// Each waiting thread gets a node. The rank goes on if any of them does, since that one may free the others.
		g.needs[n] = 1
		for _, wait := range rank.Waits {
			thread := g.addNode(0)
			g.addEdge(n, thread, proves|blames)
			b.state[n] = max(b.state[n], b.addWait(thread, n, wait))
		}
	}
	if rank.Moving {
		g.needs[n] = 0
	}
}

// edgeUses says what the edge to an operation's peer may be used for, by the operation's state.
type edgeUses [numWaitStates]edgeUse

// addWait gives node the needs and the edges of one wait of rank n, and returns the state of that wait.
func (b *builder) addWait(node, n int32, wait evidence.Wait) waitState {
	dependencies := make([]dependency, len(wait.Ops))
	var count [numWaitStates]int
	hasLargeTransfer := false
	for i, op := range wait.Ops {
		d := b.dependencyOf(n, op)
		dependencies[i] = d
		count[d.state]++
		hasLargeTransfer = hasLargeTransfer || d.state == matched && d.isLarge
	}
	hasUntracked := wait.Untracked || len(dependencies) == 0
	allKnown := !hasUntracked && count[unclear] == 0
	lacksPartner := count[blocked]+count[blockedUnlessBuffered] > 0
	// A matched operation ends a wait for any. In a wait for all, it explains the delay only if it is large.
	mayBeDueToMatched := count[matched] > 0 && (wait.Kind != evidence.ForAll || hasLargeTransfer)

	switch {
	case wait.Kind == evidence.ForFile || count[inFileIO] > 0 && count[inFileIO] == len(dependencies):
		return inFileIO
	case wait.Kind == evidence.ForOutsiders:
		return unclear

	case wait.Kind == evidence.ForAll && count[blocked] > 0:
		// It cannot end before each of its blocked operations has, whatever becomes of the others.
		b.graph.needs[node] = int32(count[blocked])
		b.addEdges(node, dependencies, edgeUses{
			blocked: proves | blames, blockedUnlessBuffered: hints, matched: hints, unclear: blames,
		})
		return blocked

	case allKnown && lacksPartner && !mayBeDueToMatched:
		// It is not known which operation holds it up, so any rank that one of them depends on may end it.
		b.graph.needs[node] = 1
		b.addEdges(node, dependencies, edgeUses{
			blocked: proves | blames, blockedUnlessBuffered: proves | blames, matched: proves | hints,
		})
		for i, d := range dependencies {
			if d.state != blocked && b.mayBeHeldUp(n, wait.Ops[i], d) {
				b.mayBeSlow[n] = true
			}
		}
		return blocked
	}

	// The wait may end by itself. Its edges prove nothing, and serve to find stragglers and to say who waits for whom.
	b.addEdges(node, dependencies, edgeUses{
		blocked: blames, blockedUnlessBuffered: blames, matched: hints, unclear: blames,
	})
	if count[matched] > 0 && (wait.Kind == evidence.ForAny || allKnown && count[matched] == len(dependencies)) {
		b.noteMatchedPeers(n, dependencies)
		return matched
	}
	hasUnknownPeer := func(d dependency) bool { return d.state == unclear && d.on == none }
	if hasUntracked || slices.ContainsFunc(dependencies, hasUnknownPeer) {
		b.graph.addEdge(node, b.everyone, guesses)
	}
	return unclear
}

// dependencyOf returns what Posted[i] of rank n depends on.
func (b *builder) dependencyOf(n int32, i int) (d dependency) {
	rank := b.Ranks[n]
	op := rank.Posted[i]
	switch c, own := b.membership(n, op.Comm); {
	case c == nil:
		return dependOn(none, unclear)
	case op.Kind.IsCollective():
		return b.collectiveDependency(n, op, c, rank.peer(i))
	case op.Kind.IsSend():
		d = b.sendDependency(op, c, own, rank.peer(i))
	default:
		d = b.receives[n][i]
	}
	if b.countsInconsistent[op.Comm] {
		d.state = unclear
	}
	if d.state == blocked || d.state == blockedUnlessBuffered {
		b.noteUnmatched(n, i)
	}
	d.isLarge = op.Bytes >= largeTransferBytes
	return d
}

func (b *builder) addEdges(node int32, dependencies []dependency, uses edgeUses) {
	for _, d := range dependencies {
		use := uses[d.state]
		if d.on != none {
			b.graph.addEdge(node, d.on, use)
		}
		if d.alsoOn != none {
			b.graph.addEdge(node, d.alsoOn, (use&proves)|hints)
		}
	}
}

func (b *builder) noteMatchedPeers(n int32, dependencies []dependency) {
	for _, d := range dependencies {
		if d.state == matched && b.isRank(d.on) {
			b.matchedPeers[n] = append(b.matchedPeers[n], d.on)
		}
	}
}
