package core

import (
	"fmt"
	"slices"
)

// A diary is what an engine remembers of its calls, for rankrun why.
type diary struct {
	recent                 [16]entry
	entries                uint64
	waits                  uint64
	tests                  uint64
	idleEntries, idleSteps uint64 // those of calls that try in vain
	giveUps                uint64 // waits that their context has ended
	gaveUpAt               uint64 // the engine's steps at the last of them
	finalizing             bool
	telling
}

const nobody, testCall = -2, "MPI_Test"

type entry struct {
	call             string
	group            *group
	role             role
	kind             callKind
	peer, tag, bytes int
	number           uint64
}

// A wait is a call that waits for a request. Requests with one id, other than 0, are waited for together.
type wait struct {
	call   string
	id     uint64
	forAny bool
}

func (e *Engine) nextEntry() *entry {
	if e.entries++; e.retries() {
		e.idleEntries++
	}
	return &e.recent[(e.entries-1)%uint64(len(e.recent))]
}

func (e *Engine) giveUp() { e.giveUps, e.gaveUpAt = e.giveUps+1, e.steps }

// retries reports whether no request has been done since a wait was given up. Ranks can deadlock in loops of such waits.
func (e *Engine) retries() bool { return e.gaveUpAt == e.steps && e.giveUps > 0 }

func (g *group) noteMessage(name string, role role, m *Message) {
	e := g.nextEntry()
	e.call, e.group, e.role, e.kind, e.peer, e.tag, e.bytes, e.number = name, g, role, 0, m.Peer, m.Tag, len(m.Data), 0
}

// A history is a group's last runs of collectives that are alike.
type history struct {
	runs     [32]run
	runCount int
}

type run struct {
	from        uint64
	kind        callKind
	root, bytes int
	element     Type
}

func (g *group) noteCollective(kind callKind, root, bytes int) {
	if g.id == finalID {
		return
	}
	if last := &g.runs[(g.runCount+len(g.runs)-1)%len(g.runs)]; last.kind != kind || last.root != root || last.bytes != bytes || last.element != g.element {
		g.runs[g.runCount%len(g.runs)] = run{g.count, kind, root, bytes, g.element}
		g.runCount++
	}
	e := g.nextEntry()
	e.group, e.kind, e.peer, e.tag, e.bytes, e.number = g, kind, root, 0, bytes, g.count
}

func (h *history) kept() (runs []run) {
	for n := max(0, h.runCount-len(h.runs)); n < h.runCount; n++ {
		runs = append(runs, h.runs[n%len(h.runs)])
	}
	return runs
}

// recall describes one of the group's earlier collectives.
func (g *group) recall(number uint32) string {
	for _, r := range slices.Backward(g.kept()) {
		if uint32(r.from) <= number {
			return newCallID(r.kind, r.bytes/r.element.Size, uint64(number)).describe(int32(r.root), r.element.ID, -1)
		}
	}
	return fmt.Sprintf("another as collective %d, and now %s", number, g.call.describe(g.root, g.element.ID, -1))
}
