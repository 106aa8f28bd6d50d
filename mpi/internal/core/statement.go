package core

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A statement is what a rank is doing, in the JSON of rankrun's evidence. Fields may be added, but not changed.
type statement struct {
	Posted   []told     `json:"posted"`
	Waits    []toldWait `json:"waits"`
	Polls    bool       `json:"polls"`
	Recent   []told     `json:"recent"`
	Seats    []toldSeat `json:"seats"`
	Flows    []toldFlow `json:"flows"`
	Stack    []frame    `json:"stack"` // the outermost first
	Activity string     `json:"activity"`
}

type told struct {
	Call   string `json:"call"`
	Kind   string `json:"kind"`
	Comm   string `json:"comm"`
	Tag    int    `json:"tag"`
	Bytes  int    `json:"bytes"`
	Number uint64 `json:"number"`
	Peer   int    `json:"peer"`
}

type toldWait struct {
	Call string `json:"call"`
	Kind string `json:"kind"`
	Ops  []int  `json:"ops"`
}

type toldSeat struct {
	ID     string    `json:"id"`
	MadeBy string    `json:"made_by"`
	Size   int       `json:"size"`
	Place  int       `json:"place"`
	Count  uint64    `json:"count"`
	Runs   []toldRun `json:"runs"`
}

type toldRun struct {
	From  uint64 `json:"from"`
	Call  string `json:"call"`
	Root  int    `json:"root"`
	Bytes int    `json:"bytes"`
}

// A toldFlow is a message that has been sent, and not received.
type toldFlow struct {
	Comm string `json:"comm"`
	From int    `json:"from"`
	To   int    `json:"to"`
	Tag  int    `json:"tag"`
}

func hexID(id uint64) string { return strconv.FormatUint(id, 16) }

func (e entry) told() told {
	t := told{Call: e.call, Comm: "0", Tag: e.tag, Bytes: e.bytes, Number: e.number, Peer: e.peer}
	if e.group == nil {
		return t
	}
	t.Comm, t.Kind = hexID(e.group.id), [...]string{"send", "synchronous send", "receive", "probe"}[e.role]
	switch isRoot := e.peer == e.group.place; e.kind {
	case 0:
		if e.role == probes {
			t.Bytes = -1
		}
		return t
	case callBcast, callScatter, callScatterv:
		t.Kind = map[bool]string{true: "collective", false: "collective of root"}[isRoot]
	case callReduce, callGather, callGatherv:
		t.Kind = map[bool]string{true: "collective of all", false: "collective"}[isRoot]
	case callScan:
		t.Kind = "collective"
	default:
		t.Kind = "collective of all"
	}
	if _, t.Call = e.kind.names(); e.bytes == 0 {
		t.Bytes = -1
	}
	return t
}

// state takes polls for whether the rank has been testing requests in a loop.
func (e *Engine) state(polls bool) *statement {
	s := &statement{}
	for n := e.entries - min(e.entries, uint64(len(e.recent))); n < e.entries; n++ {
		s.Recent = append(s.Recent, e.recent[n%uint64(len(e.recent))].told())
	}
	s.addRequests(e, polls)
	for _, id := range slices.Sorted(maps.Keys(e.groups)) {
		g := e.groups[id]
		seat := toldSeat{ID: hexID(id), MadeBy: g.madeBy, Size: len(g.members), Place: g.place, Count: g.count}
		var last told
		for _, r := range g.kept() {
			last = entry{group: g, kind: r.kind, peer: r.root, bytes: r.bytes, number: g.count}.told()
			seat.Runs = append(seat.Runs, toldRun{r.from, last.Call, r.root, last.Bytes})
		}
		if s.Seats = append(s.Seats, seat); g.busy {
			s.Waits, s.Posted = append(s.Waits, toldWait{last.Call, "all", []int{len(s.Posted)}}), append(s.Posted, last)
		}
	}
	for _, p := range e.known {
		for m := p.unexpected.head; m != nil; m = m.next {
			s.addFlow(e, &m.header, p.rank, e.Rank)
		}
		if socket, remote := p.link.(*socket); p.outgoing.head != nil || remote && socket.isStuck() {
			s.addFlow(e, &p.last, e.Rank, p.rank)
		}
		for r := p.cleared.head; r != nil; r = r.next {
			s.addFlow(e, &r.header, p.rank, e.Rank)
		}
		if r := p.into; r != nil && r.role == receives {
			s.addFlow(e, &r.header, p.rank, e.Rank)
		}
	}
	s.locate(whereabouts())
	return s
}

// locate puts first the wait of the goroutine that is shown. While the main one is at work, others' waits hold nothing up.
func (s *statement) locate(g goroutine) {
	s.Stack, s.Activity = g.stack, g.activity
	if i := slices.IndexFunc(s.Waits, func(w toldWait) bool { return strings.EqualFold(strings.ReplaceAll(w.Call, "_", ""), "MPI"+g.call) }); i > 0 {
		s.Waits[0], s.Waits[i] = s.Waits[i], s.Waits[0]
	}
	if g.isAtWork() && !s.Polls {
		s.Waits = nil
	}
}

func (s *statement) addFlow(e *Engine, h *header, from, to int) {
	if g := e.groups[h.context]; g != nil && h.call == 0 {
		s.Flows = append(s.Flows, toldFlow{hexID(g.id), g.placeOf(from), g.placeOf(to), int(h.tag)})
	}
}

func (s *statement) addRequests(e *Engine, polls bool) {
	waits := map[uint64]int{}
	add := func(r *Request) {
		if r == nil || r.role == internal || r.call != 0 || r.left {
			return
		}
		peer := r.rank
		if peer != Any {
			peer = r.group.placeOf(peer)
		}
		if w := r.waiting; w.call != "" && (w.call != testCall || polls) {
			i, known := waits[w.id]
			if !known || w.id == 0 {
				i, waits[w.id], s.Waits = len(s.Waits), len(s.Waits), append(s.Waits, toldWait{Call: w.call, Kind: map[bool]string{false: "all", true: "any"}[w.forAny]})
			}
			s.Waits[i].Ops, s.Polls = append(s.Waits[i].Ops, len(s.Posted)), s.Polls || w.call == testCall
		}
		s.Posted = append(s.Posted, entry{call: r.name, group: r.group, role: r.role, peer: peer, tag: int(r.tag), bytes: len(r.data)}.told())
	}
	var queues []queue
	for _, p := range e.known {
		add(p.into)
		queues = append(queues, p.cleared, p.offered, p.outgoing)
	}
	for _, q := range append(queues, e.posted) {
		for r := q.head; r != nil; r = r.next {
			add(r)
		}
	}
}
