package tree

import "time"

// BeatEvery is how often each end of a link sends a Beat and calls Tick.
const BeatEvery = time.Second

// Silence measures how long a peer has said nothing. It counts ticks and not
// the clock, so time that this process spent stopped is not held against the peer.
type Silence struct{ quiet time.Duration }

// Tick adds one period, and reports whether the silence has passed limit. A limit of 0 is none.
func (s *Silence) Tick(heard bool, limit time.Duration) bool {
	s.quiet += BeatEvery
	if heard {
		s.quiet = 0
	}
	return limit > 0 && s.quiet > limit
}
