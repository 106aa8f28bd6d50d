package agentstate

import (
	"slices"
	"syscall"
	"time"
)

// This file forwards the launcher's signals to the ranks, so that each rank gets each signal once.
//
// In a batch job the scheduler may have signalled the ranks itself. Schedulers find processes by session, process
// group, cgroup or descent, and which they use is a site's choice. So the agent keeps a signal canary: an idle shell
// that is started as ranks are. It dies of whatever reaches them, and another takes its place. A signal that has
// killed the canary is not forwarded. Without a canary, ranks may get a signal twice, and never miss one.

const (
	// canaryMemory is how long the canary's death counts as a delivery of its signal.
	canaryMemory = 5 * time.Second
	// canaryWait is how long a signal is held back, in case the scheduler is just delivering it.
	canaryWait = 500 * time.Millisecond
)

// A heldSignal waits for the canary to die of it, or for canaryWait to pass.
type heldSignal struct {
	id     int
	signal syscall.Signal
}

// signals holds the state of the canary, and the signals that are held back.
type signals struct {
	out   *queue
	ranks *rankTable
	batch bool // a scheduler may signal the ranks

	canaryRuns    bool
	canaryStopped bool                         // for good
	deliveries    map[syscall.Signal]time.Time // deaths of the canary that are not yet matched with a signal

	held   []heldSignal
	lastID int
}

func newSignals(out *queue, ranks *rankTable) *signals {
	return &signals{out: out, ranks: ranks, deliveries: map[syscall.Signal]time.Time{}}
}

// forward sends sig to the ranks, unless a scheduler does. SIGCONT kills no canary, and does no harm twice.
func (s *signals) forward(now time.Time, sig syscall.Signal) {
	if !s.batch || sig == syscall.SIGCONT {
		s.ranks.signal(sig)
		return
	}
	if s.takeDelivery(now, sig) {
		return
	}
	s.lastID++
	s.held = append(s.held, heldSignal{id: s.lastID, signal: sig})
	s.out.after(canaryWait, signalDue{ID: s.lastID})
}

// sendHeld forwards a signal that was held back, unless the canary has died of it meanwhile.
func (s *signals) sendHeld(id int) {
	i := slices.IndexFunc(s.held, func(h heldSignal) bool { return h.id == id })
	if i >= 0 {
		s.ranks.signal(s.held[i].signal)
		s.held = slices.Delete(s.held, i, i+1)
	}
}

// wasDelivered reports whether the scheduler has lately sent sig to the ranks.
func (s *signals) wasDelivered(now time.Time, sig syscall.Signal) bool {
	at, seen := s.deliveries[sig]
	return seen && now.Sub(at) < canaryMemory
}

// takeDelivery is wasDelivered, but each delivery counts only once.
func (s *signals) takeDelivery(now time.Time, sig syscall.Signal) bool {
	delivered := s.wasDelivered(now, sig)
	delete(s.deliveries, sig)
	return delivered
}

func (s *signals) canaryKilled(now time.Time, sig syscall.Signal) {
	i := slices.IndexFunc(s.held, func(h heldSignal) bool { return h.signal == sig })
	if i >= 0 {
		s.held = slices.Delete(s.held, i, i+1)
	} else {
		s.deliveries[sig] = now
	}
	s.canaryRuns = false
	// After SIGKILL the scheduler is ending the job, and a new canary would escape it.
	if sig != syscall.SIGKILL {
		s.startCanary()
	}
}

// startCanary starts a canary in a batch job, unless one runs.
func (s *signals) startCanary() {
	if s.batch && !s.canaryRuns && !s.canaryStopped {
		s.canaryRuns = true
		s.out.add(StartCanary{})
	}
}

// stopCanary ends the canary for good, so that it is not waited for or named as a process that ranks have left.
func (s *signals) stopCanary() {
	if s.canaryRuns {
		s.out.add(StopCanary{})
	}
	s.canaryRuns = false
	s.canaryStopped = true
}
