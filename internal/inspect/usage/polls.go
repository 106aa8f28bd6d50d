package usage

import (
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file tells a rank that waits by polling from one that works between its polls. The page shows only that its
// latest call was a poll which found nothing, and how many of those there have been.

type pollMeter struct {
	// These fade. Their ratio is the CPU time from one poll to the next, while the rank polls.
	polls, cpuSeconds float64

	// These add up the times between two samples in which the rank has done nothing but poll slowly.
	slow    slowPolls
	lastCPU time.Duration // at the last sample, if it polled slowly then
	isIdle  bool          // what they have last shown
}

type slowPolls struct {
	cpu, elapsed time.Duration
	count        uint64
}

// isWaiting must be called for every sample.
func (m *pollMeter) isWaiting(r *rank, elapsed time.Duration) bool {
	const fading, tightLoop, slowestLoop = 0.97, 4 * time.Microsecond, 20 * time.Microsecond
	polls, lastCPU := r.now.Polls-min(r.before.Polls, r.now.Polls), m.lastCPU
	m.polls, m.cpuSeconds, m.lastCPU = m.polls*fading+float64(polls), m.cpuSeconds*fading, 0
	if !r.now.HasPolled {
		return false
	}
	m.cpuSeconds += elapsed.Seconds() * (1 - r.counters.latest.denied)
	if polls >= uint64(elapsed/slowestLoop) {
		return m.cpuSeconds <= m.polls*tightLoop.Seconds()
	}
	m.lastCPU = proc.ClockOf(r.program.pid)
	if lastCPU > 0 && m.lastCPU >= lastCPU && r.now.Steps == r.before.Steps {
		m.addSlow(slowPolls{m.lastCPU - lastCPU, elapsed, polls})
	}
	return m.isIdle
}

// addSlow takes a rank for idle if it sleeps or yields its CPU between polls, but not if it only checks for a message
// now and then.
func (m *pollMeter) addSlow(more slowPolls) {
	const longEnough, longestSleep = 50 * time.Millisecond, 15 * time.Millisecond
	const sleepsMostly, afterYield = 4, 20 * time.Microsecond
	s := &m.slow
	*s = slowPolls{s.cpu + more.cpu, s.elapsed + more.elapsed, s.count + more.count}
	if s.elapsed >= longEnough {
		doesLittle := s.cpu < s.elapsed/sleepsMostly || s.cpu <= time.Duration(s.count)*afterYield
		m.isIdle, *s = doesLittle && s.elapsed <= time.Duration(s.count)*longestSleep, slowPolls{}
	}
}
