package tree

import (
	"context"
	"os"
	"sync/atomic"
	"time"
)

// Waits here count ticks and not the clock, so the time that this process
// spends stopped is not held against the other side.

// HeartbeatInterval is how often each end of a link sends a Beat and calls Tick.
const HeartbeatInterval = time.Second

// Silence measures how long a peer has said nothing. A peer whose kernel still
// answers is stopped or busy, and is not out of reach.
type Silence struct{ Quiet, Unreachable time.Duration }

// Tick adds one period.
func (s *Silence) Tick(peer Peer) {
	switch {
	case peer.Heard():
		*s = Silence{}
	case peer.IsReachable != nil && peer.IsReachable():
		*s = Silence{Quiet: s.Quiet + HeartbeatInterval}
	default:
		*s = Silence{s.Quiet + HeartbeatInterval, s.Unreachable + HeartbeatInterval}
	}
}

// A IdleTimeout is a context that ends, with the cause os.ErrDeadlineExceeded, once a limit has passed since it was renewed.
type IdleTimeout struct {
	context.Context
	cancel context.CancelCauseFunc
	waited atomic.Int64
}

// NewIdleTimeout starts a Patience. The caller must End it.
func NewIdleTimeout(parent context.Context, limit time.Duration) *IdleTimeout {
	const tick = 100 * time.Millisecond
	p := &IdleTimeout{}
	p.Context, p.cancel = context.WithCancelCause(parent)
	go func() {
		for ticks := time.Tick(tick); time.Duration(p.waited.Load()) < limit; p.waited.Add(int64(tick)) {
			select {
			case <-ticks:
			case <-p.Done():
				return
			}
		}
		p.cancel(os.ErrDeadlineExceeded)
	}()
	return p
}

// Reset starts the wait again.
func (p *IdleTimeout) Reset() { p.waited.Store(0) }

// Stop cancels the context.
func (p *IdleTimeout) Stop() { p.cancel(nil) }
