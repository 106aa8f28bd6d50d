package tree

import (
	"time"
)

// This file measures how long a peer has sent nothing. It counts ticks and does not read the clock, so that time in
// which this process is stopped is not held against the peer.

// HeartbeatInterval is how often each end of a link sends a heartbeat and calls Tick.
const HeartbeatInterval = time.Second

// Silence measures how long a peer has sent nothing.
type Silence struct {
	Quiet time.Duration // since the peer last sent anything
	// Unreachable is the latest part of Quiet in which the peer's kernel was not known to answer either. A peer whose
	// kernel answers is only stopped or busy.
	Unreachable time.Duration
}

// Tick accounts for one HeartbeatInterval.
func (s *Silence) Tick(peer Peer) {
	heard := peer.Heard()
	switch {
	case heard:
		*s = Silence{}
	case peer.IsReachable != nil && peer.IsReachable():
		*s = Silence{Quiet: s.Quiet + HeartbeatInterval}
	default:
		*s = Silence{s.Quiet + HeartbeatInterval, s.Unreachable + HeartbeatInterval}
	}
}
