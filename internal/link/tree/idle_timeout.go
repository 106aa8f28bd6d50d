package tree

import (
	"context"
	"os"
	"sync/atomic"
	"time"
)

// This file holds a timeout that can be restarted. It counts ticks and does not read the clock, so that time in which
// this process is stopped does not use it up.

// An IdleTimeout is a context that ends, with the cause os.ErrDeadlineExceeded, once a limit has passed since its last
// Reset.
type IdleTimeout struct {
	context.Context
	cancel context.CancelCauseFunc
	waited atomic.Int64
}

// NewIdleTimeout starts an IdleTimeout. The caller must Stop it.
func NewIdleTimeout(parent context.Context, limit time.Duration) *IdleTimeout {
	const tick = 100 * time.Millisecond
	t := &IdleTimeout{}
	t.Context, t.cancel = context.WithCancelCause(parent)
	go func() {
		for ticks := time.Tick(tick); time.Duration(t.waited.Load()) < limit; t.waited.Add(int64(tick)) {
			select {
			case <-ticks:
			case <-t.Done():
				return
			}
		}
		t.cancel(os.ErrDeadlineExceeded)
	}()
	return t
}

// Reset starts the wait again.
func (t *IdleTimeout) Reset() { t.waited.Store(0) }

// Stop cancels the context.
func (t *IdleTimeout) Stop() { t.cancel(nil) }
