package core

import (
	"fmt"
	"math"
	"slices"
)

// This file holds what a rank remembers of its past calls, for its statement and for errors that name a mismatch.

// A callLog is an engine's latest calls, and counters that show whether they achieve anything.
type callLog struct {
	recent       [16]logEntry // a circular buffer
	entryCount   uint64
	lastWaiterID uint64
	failedTests  uint64 // calls of Test that found their request not done

	// A program that retries cancelled calls in a loop is busy, but may be deadlocked. These counters let updatePage
	// leave such calls out of the rank's progress.
	retryCount          uint64 // the entries that were logged while isRetrying
	abandonedCount      uint64 // the completions that were blocking calls being cancelled
	cancelCount         uint64 // waits that their context has ended
	completionsAtCancel uint64 // Engine.completions at the last of them

	finalizing bool
}

// noPeer is the peer of a call, such as Wait, that names none.
const noPeer = -2

// A logEntry is one call.
type logEntry struct {
	call   string        // the MPI name; not used for a collective
	comm   *communicator // nil for a wait
	role   role          // not used for a collective
	kind   callKind      // 0 unless it is a collective
	peer   int           // a comm rank, or a collective's root
	tag    int
	bytes  int
	number uint64 // a collective's number in its communicator
}

// A waiter is the call that waits for a request. Requests whose waiters have the same id are waited for together.
// The id is 0 in a blocking call, which waits for one request at a time.
type waiter struct {
	call   string
	id     uint64
	forAny bool
}

// All requests that have been tested count as one wait, for any of them.
const (
	testCall     = "MPI_Test"
	testWaiterID = math.MaxUint64
)

// nextEntry returns the entry for a new call. It still holds an old call, which the caller overwrites.
func (e *Engine) nextEntry() *logEntry {
	e.entryCount++
	if e.isRetrying() {
		e.retryCount++
	}
	return &e.recent[(e.entryCount-1)%uint64(len(e.recent))]
}

func (e *Engine) logCancel() {
	e.cancelCount++
	e.completionsAtCancel = e.completions
}

// isRetrying reports whether a wait has been cancelled, and no request has completed since.
func (e *Engine) isRetrying() bool {
	return e.completionsAtCancel == e.completions && e.cancelCount > 0
}

func (c *communicator) logMessage(callName string, role role, m *Message) {
	entry := c.nextEntry()
	entry.call = callName
	entry.comm = c
	entry.role = role
	entry.peer, entry.tag, entry.bytes = m.Peer, m.Tag, len(m.Data)
	entry.kind, entry.number = 0, 0
}

// A history is a communicator's latest collectives. It is run-length encoded, so that a loop takes one element.
type history struct {
	runs     [32]callRun // a circular buffer
	runCount int
}

// A callRun is consecutive collectives that have the same arguments.
type callRun struct {
	first       uint64 // the number of the first one
	kind        callKind
	root, bytes int
	element     Type
}

// logCollective logs the collective that has just begun. The barrier inside Finalize is not the program's, and is
// left out.
func (c *communicator) logCollective(kind callKind, root, bytes int) {
	if c.id == finalizeID {
		return
	}
	last := &c.runs[(c.runCount+len(c.runs)-1)%len(c.runs)]
	if last.kind != kind || last.root != root || last.bytes != bytes || last.element != c.element {
		c.runs[c.runCount%len(c.runs)] = callRun{c.callCount, kind, root, bytes, c.element}
		c.runCount++
	}
	entry := c.nextEntry()
	entry.comm = c
	entry.peer, entry.tag, entry.bytes = root, 0, bytes
	entry.kind, entry.number = kind, c.callCount
}

// recentRuns returns the runs that are still remembered, oldest first.
func (h *history) recentRuns() (runs []callRun) {
	for n := max(0, h.runCount-len(h.runs)); n < h.runCount; n++ {
		runs = append(runs, h.runs[n%len(h.runs)])
	}
	return runs
}

// describeEarlier describes one of the communicator's earlier collectives, or the current one if that is forgotten.
func (c *communicator) describeEarlier(number uint32) string {
	for _, run := range slices.Backward(c.recentRuns()) {
		if uint32(run.first) <= number {
			call := newCallID(run.kind, run.bytes/run.element.Size, uint64(number))
			return call.describe(int32(run.root), run.element.ID, unknownSize)
		}
	}
	current := c.call.describe(c.root, c.element.ID, unknownSize)
	return fmt.Sprintf("another as collective %d, and now %s", number, current)
}
