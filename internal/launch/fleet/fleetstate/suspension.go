package fleetstate

import "time"

// This file keeps track of the time for which a scheduler has suspended the job.

// A suspension shows in one of two ways. A launcher that is stopped with the job misses its ticks. One that has left
// the job's session runs on, and its ticks tell it that the job is stopped.
type suspension struct {
	checked  time.Time     // the time up to which all is accounted for
	lastSeen time.Time     // the latest tick that has found the job stopped
	isOn     bool          // the latest tick has
	unspent  time.Duration // suspended time by which --timeout has not yet been put off
}

// advance accounts for the time up to now.
func (s *suspension) advance(now time.Time) {
	const maxGap = 3 * TickInterval // between the ticks of a launcher that is only busy
	switch gap := now.Sub(s.checked); {
	case s.checked.IsZero():
	case s.isOn:
		s.unspent += gap
	case gap > maxGap:
		s.unspent += gap - TickInterval
	}
	s.checked = now
}

func (s *suspension) tick(now time.Time, isSuspended bool) {
	s.advance(now)
	s.isOn = isSuspended
	if isSuspended {
		s.lastSeen = now
	}
}

// explainsSilence reports whether the job is suspended, or was until so lately that its agents may not have spoken yet.
func (s *suspension) explainsSilence(now time.Time) bool {
	return !s.lastSeen.IsZero() && now.Sub(s.lastSeen) < 4*TickInterval
}

// spend returns by how much to put off the time limit, which has come.
func (s *suspension) spend(now time.Time) (delay time.Duration) {
	s.advance(now)
	delay, s.unspent = s.unspent, 0
	return delay
}
