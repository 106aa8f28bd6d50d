package record

import (
	"io"
	"unsafe"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file copies the parts of a page out of its file, and reads the counters in its header.

// A Page is the record of one MPI program, and can still be read after that program has ended. It is read with pread,
// so that nothing a rank does to it can crash the agent. Only a Live maps it.
type Page struct {
	Pid       int
	InitCount int // which of the rank's MPI programs it belongs to, from 1; a wrapper script may run several
	file      pageFile
	ids       *threadIDs
}

// A pageFile is the file that a rank has sent, or a copy of its contents.
type pageFile interface {
	io.ReaderAt
	io.Closer
}

// Close frees the page.
func (p *Page) Close() { _ = p.file.Close() }

// load copies n values from an offset in the page. What cannot be read is left zero.
func load[T any](p *Page, offset uintptr, n uint32) []T {
	slots := make([]T, n)
	if n > 0 {
		memory := unsafe.Slice((*byte)(unsafe.Pointer(&slots[0])), uintptr(n)*unsafe.Sizeof(slots[0]))
		_, _ = p.file.ReadAt(memory, int64(offset))
	}
	return slots
}

func (p *Page) header() *header {
	h := &load[header](p, 0, 1)[0]
	if p.ids != nil {
		h.finalizer = p.ids.outerID(h.finalizer)
		for i, tid := range h.initThreads {
			h.initThreads[i] = p.ids.outerID(tid)
		}
	}
	return h
}

func (p *Page) threads(h *header) []thread {
	threads := load[thread](p, unsafe.Offsetof(pageLayout{}.threads), min(h.threadSlots, maxThreads))
	for i := range threads {
		threads[i].tid = p.ids.outerID(threads[i].tid)
	}
	return threads
}

func (p *Page) locks() []windowLock {
	return load[windowLock](p, unsafe.Offsetof(pageLayout{}.locks), maxLocks)
}

func (p *Page) comms(h *header) []comm {
	return load[comm](p, unsafe.Offsetof(pageLayout{}.comms), min(h.commSlots, maxComms))
}

func (p *Page) requests(h *header) []request {
	return load[request](p, unsafe.Offsetof(pageLayout{}.requests), min(h.requestSlots, maxRequests))
}

func (p *Page) channels(h *header) []channel {
	return load[channel](p, unsafe.Offsetof(pageLayout{}.channels), min(h.channelSlots, maxChannels))
}

// Counters is the part of a page that tells whether the rank makes progress.
type Counters struct {
	Steps uint64 // changes with any progress
	Polls uint64 // the number of polls that have found nothing; a rank of the Go package polls at intervals
	Stage evidence.Stage
	Stop  Stop
}

// Counters reads the page's counters, with one system call.
func (p *Page) Counters() Counters {
	h := p.header()
	counters := Counters{Steps: h.steps, Polls: h.polls, Stage: h.stage.asEvidence()}
	if h.format == pageFormat {
		counters.Stop = Stop(h.stopped)
	}
	return counters
}

func (s stage) asEvidence() evidence.Stage {
	switch s {
	case stageRunning:
		return evidence.Running
	case stageFinalizing:
		return evidence.InFinalize
	case stageFinalized:
		return evidence.Finalized
	}
	return evidence.InInit
}

// A Stop is the reason why the recorder no longer records a rank's calls. It never starts again.
type Stop stopReason

// The reasons. String explains each.
const (
	NotStopped    = Stop(stopNone)
	BySession     = Stop(stopSession)
	BySignal      = Stop(stopSignal)
	ByStackSwitch = Stop(stopStackSwitch)
	ByBypass      = Stop(stopBypass)
)

// String returns the rest of a sentence that begins "no calls are on record, because".
func (s Stop) String() string {
	switch s {
	case BySession:
		return "the program uses MPI sessions, which the recorder does not follow"
	case BySignal:
		return "a signal handler has interrupted the recorder, and has called MPI or has not returned"
	case ByStackSwitch:
		return "the program has called MPI from a signal handler or a coroutine while another call was under way"
	case ByBypass:
		return "the system did not let the recorder see all of the program's MPI calls"
	}
	return "the recorder has stopped"
}
