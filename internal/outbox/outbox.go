// Package outbox writes to a peer that may be slow, without making the sender wait.
package outbox

import (
	"io"
	"sync"
)

// A Box queues bytes for one writer. It is safe for concurrent use.
type Box struct {
	w       io.Writer
	mu      sync.Mutex
	idle    sync.Cond
	queue   []byte
	writing bool
	err     error
}

// New returns a Box that writes to w.
func New(w io.Writer) *Box {
	b := &Box{w: w}
	b.idle.L = &b.mu
	return b
}

// Post queues a copy of data and returns at once. After a failed write it
// drops the data: the reader of the same connection reports the loss.
func (b *Box) Post(data []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return
	}
	b.queue = append(b.queue, data...)
	if !b.writing {
		b.writing = true
		go b.drain(nil)
	}
}

// Write sends data after all that is queued, without copying it, and waits
// until it is written.
func (b *Box) Write(data []byte) (int, error) {
	b.mu.Lock()
	b.awaitIdle()
	b.writing = true
	b.mu.Unlock()
	if err := b.drain(data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Flush waits until the queue is empty or a write has failed.
func (b *Box) Flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.awaitIdle()
}

func (b *Box) awaitIdle() {
	for b.writing {
		b.idle.Wait()
	}
}

// drain writes data and then the queue. The caller has set b.writing.
func (b *Box) drain(data []byte) error {
	for {
		var err error
		if len(data) > 0 {
			_, err = b.w.Write(data)
		}
		b.mu.Lock()
		data, b.queue = b.queue, nil
		if err != nil || len(data) == 0 {
			b.writing, b.err = false, err
			b.idle.Broadcast()
			b.mu.Unlock()
			return err
		}
		b.mu.Unlock()
	}
}
