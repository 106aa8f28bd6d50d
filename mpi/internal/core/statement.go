package core

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// This file turns an engine's state into the statement that goes on its page.

// A statement is a rank's own account of what it is doing, in the JSON of rankrun's evidence. Fields may be added to
// it and to its parts, but not changed.
type statement struct {
	Posted      []opJSON         `json:"posted"` // the operations that are not done
	Waits       []waitJSON       `json:"waits"`  // the first is that of the goroutine in Stack
	Polls       bool             `json:"polls"`  // the rank waits by testing or retrying in a loop
	Recent      []opJSON         `json:"recent"`
	Memberships []membershipJSON `json:"seats"`
	Flows       []flowJSON       `json:"flows"`
	Stack       []stackFrame     `json:"stack"` // outermost first
	Activity    string           `json:"activity"`

	// OnlyMPI says that nothing but a message can end the rank's wait: it has one goroutine, no function is due to
	// start another, and the call has no context that can end.
	OnlyMPI bool `json:"only_mpi,omitempty"`
}

// An opJSON is a send, a receive, a probe or a collective.
type opJSON struct {
	Call   string `json:"call"`
	Kind   string `json:"kind"`
	Comm   string `json:"comm"`
	Tag    int    `json:"tag"`
	Bytes  int    `json:"bytes"`
	Number uint64 `json:"number"`
	Peer   int    `json:"peer"`
}

// A waitJSON is a call that waits for "all" or "any" of some operations.
type waitJSON struct {
	Call string `json:"call"`
	Kind string `json:"kind"`
	Ops  []int  `json:"ops"` // indexes into Posted
}

// A membershipJSON is a communicator that the rank belongs to.
type membershipJSON struct {
	ID       string    `json:"id"`
	MadeBy   string    `json:"made_by"`
	Size     int       `json:"size"`
	CommRank int       `json:"place"`
	Count    uint64    `json:"count"` // the collectives that the rank has begun
	Runs     []runJSON `json:"runs"`
}

// A runJSON is a callRun.
type runJSON struct {
	From  uint64 `json:"from"`
	Call  string `json:"call"`
	Root  int    `json:"root"`
	Bytes int    `json:"bytes"`
}

// A flowJSON is a point-to-point message that has been sent, and not received.
type flowJSON struct {
	Comm string `json:"comm"`
	From int    `json:"from"`
	To   int    `json:"to"`
	Tag  int    `json:"tag"`
}

func hexID(id uint64) string { return strconv.FormatUint(id, 16) }

func (e logEntry) toJSON() opJSON {
	op := opJSON{Call: e.call, Comm: "0", Tag: e.tag, Bytes: e.bytes, Number: e.number, Peer: e.peer}
	if e.comm == nil {
		return op
	}
	op.Comm = hexID(e.comm.id)
	if e.kind == 0 {
		op.Kind = messageKind(e.role)
		if e.role == roleProbe {
			op.Bytes = unknownSize
		}
		return op
	}
	_, op.Call = e.kind.names()
	op.Kind = collectiveKind(e.kind, e.peer == e.comm.commRank)
	if e.bytes == 0 {
		op.Bytes = unknownSize
	}
	return op
}

func messageKind(r role) string {
	switch r {
	case roleSend:
		return "send"
	case roleSsend:
		return "synchronous send"
	case roleRecv:
		return "receive"
	}
	return "probe"
}

// collectiveKind says which members must have begun a collective before this rank can finish it: all of them, the
// root, or none for certain.
func collectiveKind(kind callKind, isRoot bool) string {
	const needsAll, needsRoot, needsNone = "collective of all", "collective of root", "collective"
	switch kind {
	case callBcast, callScatter, callScatterv:
		if isRoot {
			return needsNone
		}
		return needsRoot
	case callReduce, callGather, callGatherv:
		if isRoot {
			return needsAll
		}
		return needsNone
	case callScan:
		return needsNone
	}
	return needsAll
}

// newStatement describes the engine. isTesting says that the rank has been calling Test in a loop.
func (e *Engine) newStatement(isTesting bool) *statement {
	s := &statement{}
	capacity := uint64(len(e.recent))
	for n := e.entryCount - min(e.entryCount, capacity); n < e.entryCount; n++ {
		s.Recent = append(s.Recent, e.recent[n%capacity].toJSON())
	}
	s.addRequests(e, isTesting)
	for _, id := range slices.Sorted(maps.Keys(e.comms)) {
		s.addCommunicator(e.comms[id])
	}
	for _, p := range e.usedPeers {
		s.addFlows(e, p)
	}
	g := goroutineToShow()
	s.setGoroutine(g)
	s.OnlyMPI = g.isOnlyOne && len(s.Waits) == 1 && e.asleep && e.cancellableSleeps == 0 && !hasCalledC() &&
		!e.mayStartGoroutines()
	return s
}

// addRequests adds the program's point-to-point requests that are not done, and the calls that wait for them.
func (s *statement) addRequests(e *Engine, isTesting bool) {
	waitIndexes := map[uint64]int{} // maps a waiter's id to an index into s.Waits
	add := func(r *Request) {
		if r == nil || r.role == roleInternal || r.call != 0 || r.abandoned {
			return
		}
		if w := r.waiter; w.call != "" && (w.call != testCall || isTesting) {
			i, ok := waitIndexes[w.id]
			if !ok || w.id == 0 {
				i = len(s.Waits)
				waitIndexes[w.id] = i
				s.Waits = append(s.Waits, w.toJSON())
			}
			s.Waits[i].Ops = append(s.Waits[i].Ops, len(s.Posted))
			s.Polls = s.Polls || w.call == testCall
		}
		s.Posted = append(s.Posted, r.toJSON())
	}
	var queues []queue
	for _, p := range e.usedPeers {
		add(p.incoming)
		queues = append(queues, p.awaitingData, p.awaitingCTS, p.outgoing)
	}
	for _, q := range append(queues, e.posted) {
		for r := q.head; r != nil; r = r.next {
			add(r)
		}
	}
}

func (w waiter) toJSON() waitJSON {
	if w.forAny {
		return waitJSON{Call: w.call, Kind: "any"}
	}
	return waitJSON{Call: w.call, Kind: "all"}
}

func (r *Request) toJSON() opJSON {
	entry := logEntry{call: r.callName, comm: r.comm, role: r.role, peer: Any, tag: int(r.tag), bytes: len(r.data)}
	if r.rank != Any {
		entry.peer = r.comm.commRankOf(r.rank)
	}
	return entry.toJSON()
}

// addCommunicator adds a membership, and the collective that the rank is in on that communicator, if any.
func (s *statement) addCommunicator(c *communicator) {
	membership := membershipJSON{
		ID:       hexID(c.id),
		MadeBy:   c.madeBy,
		Size:     len(c.members),
		CommRank: c.commRank,
		Count:    c.callCount,
	}
	var latest opJSON
	for _, run := range c.recentRuns() {
		latest = logEntry{comm: c, kind: run.kind, peer: run.root, bytes: run.bytes, number: c.callCount}.toJSON()
		membership.Runs = append(membership.Runs,
			runJSON{From: run.first, Call: latest.Call, Root: run.root, Bytes: latest.Bytes})
	}
	s.Memberships = append(s.Memberships, membership)
	if c.busy {
		s.Waits = append(s.Waits, waitJSON{Call: latest.Call, Kind: "all", Ops: []int{len(s.Posted)}})
		s.Posted = append(s.Posted, latest)
	}
}

// addFlows adds the messages that are on their way from or to a peer. Of those that have not left this rank, only the
// latest is known.
func (s *statement) addFlows(e *Engine, p *peer) {
	add := func(h *header, from, to int) {
		if c := e.comms[h.commID]; c != nil && h.call == 0 {
			flow := flowJSON{Comm: hexID(c.id), From: c.commRankOf(from), To: c.commRankOf(to), Tag: int(h.tag)}
			s.Flows = append(s.Flows, flow)
		}
	}
	for m := p.unexpected.head; m != nil; m = m.next {
		add(&m.header, p.rank, e.Rank)
	}
	if socket, isTCP := p.link.(*socket); p.outgoing.head != nil || isTCP && socket.hasUnacknowledged() {
		add(&p.lastSent, e.Rank, p.rank)
	}
	for r := p.awaitingData.head; r != nil; r = r.next {
		add(&r.header, p.rank, e.Rank)
	}
	if r := p.incoming; r != nil && r.role == roleRecv {
		add(&r.header, p.rank, e.Rank)
	}
}

// setGoroutine adds the stack of the goroutine that the report shows, and moves its wait to the front.
// If that goroutine is busy outside MPI, the rank is not held up by the waits of others, so they are dropped.
func (s *statement) setGoroutine(g goroutine) {
	s.Stack, s.Activity = g.stack, g.activity
	isOwnWait := func(w waitJSON) bool { // MPI_Reduce_scatter is ReduceScatter in Go.
		return strings.EqualFold(strings.ReplaceAll(w.Call, "_", ""), "MPI"+g.call)
	}
	if i := slices.IndexFunc(s.Waits, isOwnWait); i > 0 {
		s.Waits[0], s.Waits[i] = s.Waits[i], s.Waits[0]
	}
	if g.isBusyOutsideMPI() && !s.Polls {
		s.Waits = nil
	}
}
