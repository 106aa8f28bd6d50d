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
	queue   [][]byte // copies are appended to the last, which is the Box's own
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
func (b *Box) Post(data []byte) { b.Wrap(data, nil, nil) }

// Wrap posts three parts as one. A large body is not copied, so it must never change.
func (b *Box) Wrap(head, body, tail []byte) {
	const large = 16 << 10
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return
	}
	if b.queue == nil {
		b.queue = [][]byte{nil}
	}
	if b.add(head); len(body) >= large {
		b.queue = append(b.queue, body, nil)
	} else {
		b.add(body)
	}
	if b.add(tail); !b.writing {
		b.writing = true
		go b.drain(nil)
	}
}

func (b *Box) add(data []byte) {
	last := &b.queue[len(b.queue)-1]
	*last = append(*last, data...)
}

// Borrow lends the writer to use, once all that is queued is written. What is
// posted meanwhile follows.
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

// drain writes the queue, unless the write before gave err. The caller has set b.writing.
func (b *Box) drain(err error) {
	for {
		b.mu.Lock()
		parts := b.queue
		b.queue = nil
		if err != nil || len(parts) == 0 {
			b.writing, b.err = false, err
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
