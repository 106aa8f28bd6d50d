// Package outbox writes to a peer that may be slow, without making the sender wait.
//
// A post adds to a queue, and starts a goroutine that writes until the queue is empty. The package touches only the
// writer that it is given. The queue has no bound, so a sender of bulk data must pace itself.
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
	queue   [][]byte // the last slice belongs to the Box, and small posts are copied to its end
	writing bool     // a goroutine has the use of w
	err     error    // of the first write that failed
}

// New returns a Box that writes to w.
func New(w io.Writer) *Box {
	b := &Box{w: w}
	b.idle.L = &b.mu
	return b
}

// Post queues a copy of data and returns at once. After a failed write it
// drops the data: the reader of the same connection reports the loss.
func (b *Box) Post(data []byte) { b.Wrap(data, nil, nil) }

// Wrap posts three parts as one. A large body is not copied, so it must never change.
func (b *Box) Wrap(head, body, tail []byte) {
	const minShared = 16 << 10
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return
	}
	if b.queue == nil {
		b.queue = [][]byte{nil}
	}
	b.appendCopy(head)
	if len(body) >= minShared {
		b.queue = append(b.queue, body, nil)
	} else {
		b.appendCopy(body)
	}
	b.appendCopy(tail)
	if !b.writing {
		b.writing = true
		go b.drain(nil)
	}
}

func (b *Box) appendCopy(data []byte) {
	last := &b.queue[len(b.queue)-1]
	*last = append(*last, data...)
}

// Borrow waits until the queue is written, and then calls use with sole use of the writer. What is posted meanwhile is
// written afterwards. After a failed write, it does not call use.
func (b *Box) Borrow(use func(io.Writer) error) {
	b.mu.Lock()
	b.awaitIdle()
	b.writing = true
	err := b.err
	b.mu.Unlock()
	if err == nil {
		err = use(b.w)
	}
	b.drain(err)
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

// drain writes the queue until it is empty, and then clears b.writing, which the caller has set. If err is not nil, an
// earlier write has failed, and it drops the queue instead.
func (b *Box) drain(err error) {
	for {
		b.mu.Lock()
		parts := b.queue
		b.queue = nil
		if err != nil || len(parts) == 0 {
			b.writing = false
			b.err = err
			b.idle.Broadcast()
			b.mu.Unlock()
			return
		}
		b.mu.Unlock()
		for _, part := range parts {
			if err == nil && len(part) > 0 {
				_, err = b.w.Write(part)
			}
		}
	}
}
