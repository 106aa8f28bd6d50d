package tree

import (
	"context"
	"os"
	"sync/atomic"
	"time"
)

// Waits here count ticks and not the clock, so the time that this process
// spends stopped is not held against the other side.

// BeatEvery is how often each end of a link sends a Beat and calls Tick.
const BeatEvery = time.Second

// Silence measures how long a peer has said nothing. A peer whose kernel still
// answers is stopped or busy, and is not out of reach.
type Silence struct{ Quiet, Unreachable time.Duration }

// Tick adds one period.
func (s *Silence) Tick(peer Peer) {
	switch {
	case peer.Heard():
		*s = Silence{}
	case peer.Answers != nil && peer.Answers():
		*s = Silence{Quiet: s.Quiet + BeatEvery}
	default:
		*s = Silence{s.Quiet + BeatEvery, s.Unreachable + BeatEvery}
	}
}

// A Patience is a context that ends, with the cause os.ErrDeadlineExceeded, once a limit has passed since it was renewed.
type Patience struct {
	context.Context
	cancel context.CancelCauseFunc
	waited atomic.Int64
}

// NewPatience starts a Patience. The caller must End it.
func NewPatience(parent context.Context, limit time.Duration) *Patience {
	const tick = 100 * time.Millisecond
	p := &Patience{}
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

// Renew starts the wait again.
func (p *Patience) Renew() { p.waited.Store(0) }

// End cancels the context.
func (p *Patience) End() { p.cancel(nil) }
