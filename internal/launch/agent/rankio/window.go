package rankio

import (
	"math"
	"sync"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file holds the flow control of output: how much may be on its way before the launcher must send Credit.

// maxOverdraft is how far MPI libraries' texts may overdraw a spent window before their ranks are held up.
const maxOverdraft = 256 << 10

// A window is the room that the launcher has for this host's output, in units of msg.Cost.
type window struct {
	mu        sync.Mutex
	opened    sync.Cond
	room      int
	overdraft int  // the cost of the texts that were sent since there last was room
	discarded bool // output is no longer wanted
	counters  Counters
}

// Counters describe the output so far.
type Counters struct {
	Bytes int
	// waitEdges counts each start and each end of a wait for room, so it is odd during one.
	waitEdges int
}

// BlockedSince reports whether output has had to wait for the launcher at any time between two readings.
func (c Counters) BlockedSince(earlier Counters) bool {
	return earlier.waitEdges%2 == 1 || c.waitEdges != earlier.waitEdges
}

func newWindow(room int) *window {
	w := &window{room: room}
	w.opened.L = &w.mu
	return w
}

// spend waits for room, and takes that of size bytes. It reports whether output is still wanted.
func (w *window) spend(size int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.room <= 0 {
		w.counters.waitEdges++
		w.opened.Wait()
		w.counters.waitEdges++
	}
	w.room -= msg.Cost(size)
	w.counters.Bytes += size
	return !w.discarded
}

// overdraw takes the room of size bytes without waiting.
func (w *window) overdraw(size int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.room <= 0 {
		w.overdraft += msg.Cost(size)
	}
	w.room -= msg.Cost(size)
}

// awaitSmallOverdraft waits while the window is overdrawn by more than maxOverdraft.
func (w *window) awaitSmallOverdraft() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.room <= 0 && w.overdraft > maxOverdraft {
		w.opened.Wait()
	}
}

func (w *window) credit(cost int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.room += cost
	if w.room > 0 {
		w.overdraft = 0
	}
	w.opened.Broadcast()
}

func (w *window) discard() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.discarded = true
	w.room = math.MaxInt / 2
	w.opened.Broadcast()
}

func (w *window) read() Counters {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.counters
}
