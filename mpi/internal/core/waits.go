package core

import (
	"runtime"
	"strings"
)

// This file shows on the page what a rank waits for, from which rankrun's agent tells where its time goes. A call that
// need not wait writes nothing.

// A shownWait is the part of the page's head that the agent samples. It is written under the engine's mutex.
type shownWait struct {
	showsWaits  uint32 // 1; an older version of this package leaves it 0
	waiters     uint32 // the goroutines that wait
	peer        int32  // the world rank that the latest wait is for, or Any
	hasPolled   uint32 // 1 if the latest call was a Test that found its request not done
	calls       uint64 // Engine.entryCount at the latest wait
	failedTests uint64
	caller      uint64 // where the latest wait returns to in the program; 0 unless it has lasted for a while
	call        [32]byte
}

// A waitState is what an engine remembers in order to write a shownWait cheaply.
type waitState struct {
	shown     *shownWait // with no page, nothing reads it
	shownCall string
	shownKind callKind
	isOwnCode map[uintptr]bool // by return address: whether it is within this module
}

func newWaitState(page *Page) waitState {
	state := waitState{shown: &shownWait{}, isOwnCode: map[uintptr]bool{}}
	if page != nil {
		state.shown = &page.head.shownWait
	}
	state.shown.showsWaits = 1
	return state
}

// beginWait takes the name of the wait from the latest call in the log. endWait must follow.
func (e *Engine) beginWait(peer int) {
	latest := &e.recent[(e.entryCount-1)%uint64(len(e.recent))]
	if latest.kind != e.shownKind || latest.call != e.shownCall {
		e.shownKind, e.shownCall = latest.kind, latest.call
		name := latest.call
		if latest.kind != 0 {
			_, name = latest.kind.names()
		}
		e.shown.call = [len(e.shown.call)]byte{}
		copy(e.shown.call[:], name)
	}
	e.shown.peer, e.shown.calls, e.shown.caller, e.shown.hasPolled = int32(peer), e.entryCount, 0, 0
	e.shown.waiters++
}

func (e *Engine) endWait() { e.shown.waiters-- }

// showCaller takes about a microsecond, so it is for a wait that has given up spinning.
func (e *Engine) showCaller() {
	const framesOfAwait = 3
	if e.Page == nil || e.shown.caller != 0 {
		return
	}
	var addresses [12]uintptr
	for _, address := range addresses[:runtime.Callers(framesOfAwait, addresses[:])] {
		isOwn, isKnown := e.isOwnCode[address]
		if !isKnown {
			frame, _ := runtime.CallersFrames([]uintptr{address}).Next()
			isOwn = strings.Contains(frame.Function, "/rankrun/mpi.") ||
				strings.Contains(frame.Function, "/rankrun/mpi/")
			e.isOwnCode[address] = isOwn
		}
		if !isOwn {
			e.shown.caller = uint64(address)
			return
		}
	}
}

// showTest takes the result of a Test.
func (e *Engine) showTest(r *Request) {
	e.shown.hasPolled = 0
	if !r.done {
		e.shown.hasPolled, e.shown.peer, e.shown.failedTests = 1, int32(r.rank), e.failedTests
	}
}

// peerOf returns the one rank that all unfinished requests are for, or Any.
func peerOf(requests []*Request) int {
	peer := noPeer
	for _, r := range requests {
		if !r.done && peer != noPeer && peer != r.rank {
			return Any
		} else if !r.done {
			peer = r.rank
		}
	}
	return max(peer, Any)
}
