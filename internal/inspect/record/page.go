package record

import (
	"bytes"
	"os"
	"unsafe"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// These mirror c/page.h, which says what the fields mean.
const (
	pageFormat                                              = 2
	maxThreads, maxHelpers, recentCalls, maxProbes          = 64, 32, 16, 4
	maxComms, keptRuns, maxMarks, maxPosts, maxChannels     = 2048, 32, 40, 8192, 16384
	stageStarting, stageRunning, stageFinalizing, stageOver = 1, 2, 3, 4
	postActive, postCancelled                               = 2, 3
	worldSlot                                               = 1
)

type call struct {
	op, comm                        uint16
	dest, tag, source, wanted, root int32
	bytes                           int64
	number, order, caller           uint64
}

type thread struct {
	tid                       int32
	inside, strangers, probed uint32
	count, polls, polledAt    uint64
	frame                     uint64
	poll                      call
	probes                    [maxProbes]call
	calls                     [recentCalls]call
}

type post struct {
	call
	state, waiter uint32
	waitedAt      uint64
}

type run struct {
	from   uint64
	bytes  int64
	caller uint64
	root   int32
	op     uint32
}

type comm struct {
	id                 uint64
	madeBy             uint32
	size, place, split int32
	lossy, miscounted  uint16
	_                  uint32 // hash
	count, runCount    uint64
	marks              [maxMarks]uint32
	runs               [keptRuns]run
}

type channel struct {
	comm, bucket   uint16
	peer           int32
	sent, received evidence.Tally
}

type header struct {
	format, stage                   uint32
	steps, polls                    uint64
	_, size                         int32 // the first is a pid, in the rank's own namespace
	multiple, lossy                 uint32
	threads, comms, posts, channels uint32
	stopped, callbacks, alone       uint32
	helpers                         [maxHelpers]int32
	finalizer                       int32
	cleanedUp, _                    uint32
	finalCaller, finalFrame         uint64
	library                         [256]byte
}

type layout struct {
	_        header
	threads  [maxThreads]thread
	comms    [maxComms]comm
	posts    [maxPosts]post
	channels [maxChannels]channel
}

// A Page is the record of one MPI program. It outlasts that program. It is
// read and not mapped, so nothing that a rank does to it can fault the agent.
type Page struct {
	Pid       int
	InitCount int // from 1: a wrapper may run one MPI program after another
	file      *os.File
}

// Close frees the page.
func (p *Page) Close() { _ = p.file.Close() }

// load reads n slots. What cannot be read is zero.
func load[T any](p *Page, offset uintptr, n uint32) []T {
	slots := make([]T, n)
	if n > 0 {
		_, _ = p.file.ReadAt(unsafe.Slice((*byte)(unsafe.Pointer(&slots[0])), uintptr(n)*unsafe.Sizeof(slots[0])), int64(offset))
	}
	return slots
}

func (p *Page) header() *header { return &load[header](p, 0, 1)[0] }

func (p *Page) threads(h *header) []thread {
	return load[thread](p, unsafe.Offsetof(layout{}.threads), min(h.threads, maxThreads))
}

func (p *Page) comms(h *header) []comm {
	return load[comm](p, unsafe.Offsetof(layout{}.comms), min(h.comms, maxComms))
}

func (p *Page) posts(h *header) []post {
	return load[post](p, unsafe.Offsetof(layout{}.posts), min(h.posts, maxPosts))
}

func (p *Page) channels(h *header) []channel {
	return load[channel](p, unsafe.Offsetof(layout{}.channels), min(h.channels, maxChannels))
}

// A Counters is the little that tells whether a rank advances.
type Counters struct {
	Steps uint64 // it changes with any progress
	Polls uint64 // that have found nothing
	Stage evidence.Stage
	Stop  Stop
}

// A Stop is why the recorder has stopped recording a rank's calls, for good.
type Stop uint32

// The reasons, as c/page.h numbers them.
const (
	NotStopped Stop = iota
	BySession
	BySignal
	ByStackSwitch
	ByBypass
)

// String completes "no calls are on record, because".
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

// Counters costs one system call.
func (p *Page) Counters() Counters { return p.header().pulse() }

func (h *header) pulse() Counters {
	stage := evidence.InInit
	switch h.stage {
	case stageRunning:
		stage = evidence.Running
	case stageFinalizing:
		stage = evidence.InFinalize
	case stageOver:
		stage = evidence.Finalized
	}
	pulse := Counters{Steps: h.steps, Polls: h.polls, Stage: stage}
	if h.format == pageFormat {
		pulse.Stop = Stop(h.stopped)
	}
	return pulse
}

// Waiters returns the threads that are in a call or that poll, without what they wait for.
func (p *Page) Waiters() []Waiter {
	r := &reader{header: p.header(), used: map[uint16]bool{}}
	if r.format == goFormat {
		return nil
	}
	r.readWaits(p.threads(r.header), nil, nil)
	return r.Waiters
}

func (h *header) libraryText() string {
	text, _, _ := bytes.Cut(h.library[:], []byte{0})
	return string(text)
}
