package record

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A Reading is all that a page says.
type Reading struct {
	Counters
	Size     int // of its world; 0 until MPI_Init has returned
	Library  string
	Multiple bool  // any thread may call MPI at any time
	Helpers  []int // the threads that have appeared during MPI_Init, and have made no MPI call
	Alone    bool  // the process had no other thread then, so the library has started all of Helpers

	Callbacks bool   // the program has given the library a function of its own, which may leave a call by an exception
	Finalizer Waiter // the thread that is in MPI_Finalize, at that stage
	CleanedUp bool   // MPI_Finalize has run the last of the program's clean-up functions

	Posted      []evidence.Op
	Peers       []int32
	Waiters     []Waiter
	Recent      []evidence.Call
	Memberships []evidence.Membership
	Flows       []evidence.Flow

	// A Go rank tells these itself, since its goroutines cannot be told from its threads.
	Told, Polling bool
	Stack         []evidence.Frame
	Activity      evidence.Activity
}

// A Waiter is a thread that is in a call, or whose latest calls were polls that found nothing.
type Waiter struct {
	evidence.Wait
	Tid    int
	Polls  bool
	Caller uint64 // the address that the call returns to
	Frame  uint64 // an address within the recorder's frames of that call
}

// A Locator returns the place in the source of a return address.
type Locator func(address uint64) evidence.Frame

type reader struct {
	Reading
	*header
	round uint64
	comms []comm
	used  map[uint16]bool // the communicators of Posted
}

// Read takes in the communicators of scope and those that the rank waits on.
// Only if the page has not changed since before does it give what a rank
// that moves could leave half written. locate may be nil.
func (p *Page) Read(before Counters, scope evidence.Scope, locate Locator) Reading {
	h := p.header()
	if h.format == goFormat {
		return p.readStatement(h, scope)
	}
	r := &reader{header: h, round: uint64(p.InitCount), comms: p.comms(h), used: map[uint16]bool{}}
	threads, posts, channels := p.threads(h), p.posts(h), []channel(nil)
	if scope.All || len(scope.Flows) > 0 {
		channels = p.channels(h)
	}
	r.Counters, r.Size, r.Library, r.Multiple = p.Counters(), int(h.size), libraryName(h.libraryText()), h.multiple != 0
	for _, tid := range h.helpers {
		if tid != 0 && !slices.ContainsFunc(threads, func(t thread) bool { return t.tid == tid }) {
			r.Helpers = append(r.Helpers, int(tid))
		}
	}
	r.Alone, r.Callbacks, r.CleanedUp = h.alone != 0, h.callbacks != 0, h.cleanedUp != 0
	r.Finalizer = Waiter{Tid: int(h.finalizer), Caller: h.finalCaller, Frame: h.finalFrame}
	still := r.Steps == before.Steps
	if r.readRecent(threads); still {
		r.readWaits(threads, posts, channels)
	} else { // a slot may have been given to another communicator meanwhile
		for i, c := range p.comms(h) {
			if c.id != r.comms[i].id {
				r.comms[i].id = 0
			}
			if c.runCount != r.comms[i].runCount || c.runs != r.comms[i].runs { // only two like copies are sure to be whole
				r.comms[i].runCount = 0
			}
			r.comms[i].marks = c.marks
		}
	}
	r.readComms(scope, still, locate, channels)
	return r.Reading
}

// libraryName shortens what MPI_Get_library_version says.
func libraryName(version string) string {
	name, _, _ := strings.Cut(version, "\n")
	name, _, _ = strings.Cut(name, ", package:")
	return strings.ToValidUTF8(strings.Join(strings.Fields(strings.NewReplacer("Version:", "", "MPI v", "MPI ").Replace(name)), " "), "?")
}

// id tells the communicators of a wrapper's successive programs apart.
func (r *reader) id(slot uint16) evidence.CommID {
	if int(slot) >= len(r.comms) || r.comms[slot].id == 0 {
		return 0
	}
	return evidence.CommID(r.comms[slot].id + (r.round-1)<<32)
}

// parts returns the send, the receive or the collective that a call is. Sendrecv has two.
func (r *reader) parts(c call) (parts []evidence.Call) {
	w := wrapperOf(int(c.op))
	op := evidence.Op{Call: w.name, Comm: r.id(c.comm), Bytes: c.bytes}
	if c.dest >= 0 {
		op.Kind, op.Tag = w.sendKind(), int(c.tag)
		parts, op.Bytes = append(parts, evidence.Call{Op: op, Peer: int(c.dest)}), -1
	}
	switch {
	case c.source != evidence.Nobody:
		if op.Kind, op.Tag = evidence.Receive, int(c.wanted); w.role == "PROBE" {
			op.Kind = evidence.Probe
		}
		parts = append(parts, evidence.Call{Op: op, Peer: int(c.source)})
	case parts == nil && c.number != 0 && op.Comm != 0:
		own := r.comms[c.comm]
		hasData := own.split == 0 && (c.bytes > 0 || strings.HasSuffix(w.name, "arrier") || w.name == "MPI_Comm_split")
		op.Kind, op.Number = w.collectiveKind(c.root == own.place, hasData), c.number
		parts = append(parts, evidence.Call{Op: op, Peer: int(c.root)})
	}
	return parts
}

func (r *reader) readRecent(threads []thread) {
	var calls []call
	for _, t := range threads {
		end := t.count + uint64(min(t.inside, 1))
		for n := end - min(end, recentCalls-1); n < end; n++ {
			calls = append(calls, t.calls[n%recentCalls])
		}
	}
	if len(threads) > 1 {
		slices.SortStableFunc(calls, func(a, b call) int { return cmp.Compare(a.order, b.order) })
	}
	for _, c := range calls[max(0, len(calls)-recentCalls):] {
		parts := r.parts(c)
		if parts == nil {
			parts = []evidence.Call{{Op: evidence.Op{Call: wrapperOf(int(c.op)).name, Comm: r.id(c.comm), Bytes: c.bytes}, Peer: evidence.Nobody}}
		}
		r.Recent = append(r.Recent, parts...)
	}
}

// A pending is a call that has not completed, and the Waiter that waits for it, or -1.
type pending struct {
	call
	waiter    int
	cancelled bool
}

func (r *reader) readWaits(threads []thread, posts []post, channels []channel) {
	var all []pending
	waiters, since := map[uint32]int{}, map[uint32]uint64{} // by thread, from 1
	for i, t := range threads {
		own, at := t.calls[t.count%recentCalls], len(r.Waiters)
		w := wrapperOf(int(own.op))
		switch number := uint32(i + 1); {
		case t.inside != 0:
			waiters[number], since[number] = at, own.order
			r.Waiters = append(r.Waiters, Waiter{evidence.Wait{Call: w.name, Kind: w.waitKind(), Untracked: t.strangers != 0}, int(t.tid), false, own.caller, t.frame})
			if w.returns || w.role == "OTHER" { // whom that waits for is not known
				r.Waiters[at].Untracked, r.used[own.comm] = true, true
			} else {
				all = append(all, pending{call: own, waiter: at})
			}
		case t.polls > 0 && t.polledAt == r.steps:
			waiters[number], since[number] = at, t.polledAt
			r.Waiters = append(r.Waiters, Waiter{evidence.Wait{Call: wrapperOf(int(t.poll.op)).name, Kind: evidence.ForAny, Untracked: t.strangers != 0}, int(t.tid), true, t.poll.caller, 0})
			for _, probe := range t.probes[:min(t.probed, maxProbes)] {
				probe.order = r.steps + 1
				all = append(all, pending{call: probe, waiter: at})
			}
		}
	}
	for _, p := range posts {
		at, waits := waiters[p.waiter]
		if !waits || since[p.waiter] != p.waitedAt {
			at = -1
		}
		if p.state >= postActive {
			all = append(all, pending{p.call, at, p.state == postCancelled})
		}
	}
	slices.SortStableFunc(all, func(a, b pending) int { return cmp.Compare(a.order, b.order) })
	sent := map[[3]int32]uint64{}
	for _, c := range channels {
		sent[[3]int32{int32(c.comm), c.peer, int32(c.bucket)}] = uint64(c.sent.Count)
	}
	for _, p := range all {
		r.add(p, sent[[3]int32{int32(p.comm), p.dest, p.tag % evidence.Buckets}])
	}
}

// add takes a pending call, given the sends that there have been on its channel.
func (r *reader) add(p pending, sent uint64) {
	if p.cancelled && int(p.comm) < len(r.comms) { // it may or may not take effect
		r.comms[p.comm].lossy = 1
	}
	if p.waiter >= 0 && r.id(p.comm) == 0 && wrapperOf(int(p.op)).role != "AWAIT_ALL" && wrapperOf(int(p.op)).role != "AWAIT_ANY" {
		r.Waiters[p.waiter].Untracked = true
	}
	if r.id(p.comm) == 0 {
		return
	}
	for _, part := range r.parts(p.call) {
		if part.Kind.IsSend() && sent > p.number {
			part.Later = sent - p.number
		}
		if p.waiter >= 0 {
			r.Waiters[p.waiter].Ops = append(r.Waiters[p.waiter].Ops, len(r.Posted))
		}
		r.Posted, r.Peers, r.used[p.comm] = append(r.Posted, part.Op), append(r.Peers, int32(part.Peer)), true
	}
}

// A seating is the communicators that one page has named.
type seating map[evidence.CommID]bool

// admit refuses a communicator that only a wild write can have left, since a report that held it could not be read.
func (s seating) admit(c evidence.Comm, worldSize int) bool {
	if c.ID == 0 || s[c.ID] || c.Size < 1 || c.Size > worldSize || c.Split < 0 || c.Split >= c.Size {
		return false
	}
	s[c.ID] = true
	return true
}

func (r *reader) readComms(scope evidence.Scope, still bool, locate Locator, channels []channel) {
	counted, seated := map[uint16]bool{}, seating{}
	for i, c := range r.comms {
		slot := uint16(i)
		collectives, messages := scope.Wants(r.id(slot))
		own := evidence.Comm{ID: r.id(slot), MadeBy: c.origin(slot), Size: int(c.size), Split: int(c.split)}
		if !r.used[slot] && slot != worldSlot && (!collectives || c.size == 1) || !seated.admit(own, r.Size) {
			continue
		}
		counted[slot] = still && messages && c.lossy == 0 && r.lossy == 0
		seat := evidence.Membership{
			Comm: own, CommRank: c.place,
			History: evidence.Members{Count: c.count, Marks: c.marks[:min(bits.Len64(c.count), maxMarks)], Counted: counted[slot], Miscounted: c.miscounted != 0},
		}
		// The oldest may have been written over since the rank was last seen to move.
		for n := c.runCount - min(c.runCount, keptRuns-1); n < c.runCount; n++ {
			kept := c.runs[n%keptRuns]
			run := evidence.Run{From: kept.from, Call: wrapperOf(int(kept.op)).name, Root: int(kept.root), Bytes: kept.bytes}
			if locate != nil {
				run.Location = locate(kept.caller)
			}
			seat.History.Runs = append(seat.History.Runs, run)
		}
		r.Memberships = append(r.Memberships, seat)
	}
	for _, c := range channels {
		if counted[c.comm] {
			id, own, bucket := r.id(c.comm), r.comms[c.comm].place, int32(c.bucket)
			r.Flows = append(r.Flows,
				evidence.Flow{Channel: evidence.Channel{Comm: id, From: own, To: c.peer, Bucket: bucket}, Tally: c.sent},
				evidence.Flow{Channel: evidence.Channel{Comm: id, From: c.peer, To: own, Bucket: bucket}, Tally: evidence.Tally{}.Plus(-1, c.received)})
		}
	}
}

func (c comm) origin(slot uint16) string {
	switch w := wrapperOf(int(c.madeBy)); {
	case slot == worldSlot:
		return evidence.World
	case w.role == "INIT":
		return evidence.Self
	default:
		return w.name
	}
}
