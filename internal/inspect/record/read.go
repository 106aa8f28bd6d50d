package record

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file turns a page into a Reading. read_waits.go and read_comms.go hold the two larger steps.

// A Reading is all that a page says.
type Reading struct {
	Counters
	Size           int // of the rank's world; 0 until MPI_Init has returned
	Library        string
	ThreadMultiple bool  // any thread may call MPI at any time
	InitThreads    []int // the threads that have appeared during MPI_Init, and have made no MPI call
	SingleThreaded bool  // the process had one thread before MPI_Init, so the library has started all of InitThreads

	Callbacks bool   // the program has given the library a function of its own, which may leave a call by an exception
	Finalizer Waiter // the thread that has called MPI_Finalize
	CleanedUp bool   // MPI_Finalize has run the last of the program's clean-up functions

	Posted      []evidence.Op
	Peers       []int32 // one for each of Posted
	Waiters     []Waiter
	Recent      []evidence.Call
	Memberships []evidence.Membership
	Flows       []evidence.Flow
	Unstarted   []evidence.Unstarted
	Locks       []evidence.Lock

	// A rank of the Go package reports the rest itself, because its threads do not show what its goroutines do.
	SelfReported bool
	Polling      bool
	OnlyMPI      bool // it has one goroutine, and nothing but a message can end its wait
	Stack        []evidence.Frame
	Activity     evidence.Activity
}

// A Waiter is a thread that is in a call, or whose latest calls were polls that found nothing.
type Waiter struct {
	evidence.Wait
	Tid    int
	Polls  bool
	FileIO bool   // the call is one of MPI-IO
	Caller uint64 // the address that the call returns to
	Frame  uint64 // an address within the recorder's frames of that call; 0 for polls
}

// A Locator returns the location in the source of a return address.
type Locator func(address uint64) evidence.Frame

// A reader holds a copy of a page while its Reading is put together.
type reader struct {
	Reading
	head      *header
	initCount uint64
	comms     []comm
	locate    Locator         // may be nil
	awaited   map[uint16]bool // the slots of the communicators on which something is posted or awaited
}

// Read reads the page, with the communicators of scope and those that the rank waits on. locate may be nil.
//
// The rank does not stop for this. Its waits and its counts of messages are therefore given only if it has made no
// progress between the moment of before and the end of the copying, since only then do they agree with each other.
func (p *Page) Read(before Counters, scope evidence.Scope, locate Locator) Reading {
	h := p.header()
	if h.format == goFormat {
		return p.readSelfReport(scope)
	}
	r := &reader{head: h, initCount: uint64(p.InitCount), comms: p.comms(h), awaited: map[uint16]bool{}}
	r.locate = locate
	threads := p.threads(h)
	requests := p.requests(h)
	var channels []channel
	if scope.All || len(scope.Flows) > 0 {
		channels = p.channels(h)
	}
	r.Counters = p.Counters() // This must come after the tables have been copied.
	still := r.Steps == before.Steps

	r.readHeader(threads)
	r.readRecent(threads)
	if still {
		r.readWaits(threads, requests, channels)
		r.readUnstarted(requests)
		r.readLocks(p.locks())
	} else {
		r.dropTornComms(p.comms(h))
	}
	counted := r.readMemberships(scope, still)
	r.readFlows(channels, counted)
	return r.Reading
}

// Waiters returns the threads that are in a call or that poll. It reads far less than Read, and so leaves out what
// they wait for.
func (p *Page) Waiters() []Waiter {
	h := p.header()
	if h.format == goFormat {
		return nil
	}
	r := &reader{head: h, awaited: map[uint16]bool{}}
	r.readWaits(p.threads(h), nil, nil)
	return r.Waiters
}

func (r *reader) readHeader(threads []thread) {
	h := r.head
	version, _, _ := bytes.Cut(h.library[:], []byte{0})
	r.Library = libraryName(string(version))
	r.Size = int(h.size)
	r.ThreadMultiple = h.threadMultiple != 0
	r.SingleThreaded = h.singleThreaded != 0
	r.Callbacks = h.callbacks != 0
	r.CleanedUp = h.cleanedUp != 0
	r.Finalizer = Waiter{Tid: int(h.finalizer), Caller: h.finalizeCaller, Frame: h.finalizeFrame}
	for _, tid := range h.initThreads {
		if tid != 0 && !slices.ContainsFunc(threads, func(t thread) bool { return t.tid == tid }) {
			r.InitThreads = append(r.InitThreads, int(tid))
		}
	}
}

// libraryName shortens what MPI_Get_library_version returns to a name and a version.
func libraryName(version string) string {
	name, _, _ := strings.Cut(version, "\n")
	name, _, _ = strings.Cut(name, ", package:")
	name = strings.NewReplacer("Version:", "", "MPI v", "MPI ").Replace(name)
	return strings.ToValidUTF8(strings.Join(strings.Fields(name), " "), "?")
}

// commID returns the id of the communicator in a slot, or 0.
func (r *reader) commID(slot uint16) evidence.CommID {
	if int(slot) >= len(r.comms) || r.comms[slot].id == 0 {
		return 0
	}
	return commIDOf(r.comms[slot].id, r.initCount)
}

// commIDOf adds the init count to an id on the page, so that the communicators of a rank's successive MPI programs
// differ.
func commIDOf(id, initCount uint64) evidence.CommID { return evidence.CommID(id + (initCount-1)<<32) }

// opOf returns what all operations of a call have in common.
func (r *reader) opOf(c call) evidence.Op {
	return evidence.Op{Call: signatureOf(int(c.op)).name, Comm: r.commID(c.comm), Bytes: c.bytes}
}

// at returns the location of a return address, if locations are wanted.
func (r *reader) at(address uint64) evidence.Frame {
	if r.locate == nil || address == 0 {
		return evidence.Frame{}
	}
	return r.locate(address)
}

// operations returns the send, the receive or the collective that a call makes. MPI_Sendrecv makes two, and a call
// such as MPI_Wait none.
func (r *reader) operations(c call) (operations []evidence.Call) {
	s := signatureOf(int(c.op))
	op := r.opOf(c)
	op.Location = r.at(cmp.Or(c.site, c.caller))
	if c.dest >= 0 {
		op.Kind = s.meaning().send
		op.Tag = int(c.sendTag)
		operations = append(operations, evidence.Call{Op: op, Peer: int(c.dest)})
		op.Bytes = -1 // The size on record is that of the send.
	}
	switch {
	case c.source != nobody:
		op.Kind = s.meaning().receive
		op.Tag = int(c.recvTag)
		operations = append(operations, evidence.Call{Op: op, Peer: int(c.source)})
	case operations == nil && c.number != 0 && op.Comm != 0:
		op.Kind = s.collectiveKind(c, &r.comms[c.comm])
		op.Number = c.number
		operations = append(operations, evidence.Call{Op: op, Peer: int(c.root)})
	}
	return operations
}

// readRecent merges the latest calls of all threads. It skips the oldest entry of each ring, which the thread may be
// overwriting.
func (r *reader) readRecent(threads []thread) {
	var calls []call
	for _, t := range threads {
		end := t.callCount + uint64(min(t.inCall, 1))
		for n := end - min(end, recentCalls-1); n < end; n++ {
			calls = append(calls, t.calls[n%recentCalls])
		}
	}
	if len(threads) > 1 {
		slices.SortStableFunc(calls, func(a, b call) int { return cmp.Compare(a.order, b.order) })
	}
	for _, c := range calls[max(0, len(calls)-recentCalls):] {
		operations := r.operations(c)
		if operations == nil {
			operations = []evidence.Call{{Op: r.opOf(c), Peer: evidence.Nobody}}
		}
		r.Recent = append(r.Recent, operations...)
	}
}
