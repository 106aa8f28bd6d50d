package fleetstate

import (
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file decides what each signal does to the job.

// signals acts on the signals that the launcher, a guard or an agent has received.
type signals struct {
	*Fleet
	work   Work
	latest sendings
}

// A receiver is the process that has received a signal. The zero value is the launcher.
type receiver struct {
	host    *Host
	isGuard bool
}

func (r receiver) String() string {
	if r.host == nil {
		return "rankrun"
	}
	return "rankrun's helper process on " + r.host.Name
}

// A sending is one act of sending a signal. A scheduler may deliver it to every process of the job, and it must still
// count only once.
type sending struct {
	began     time.Time
	receivers map[receiver]bool
}

// sendings holds the latest sending of each signal.
type sendings map[syscall.Signal]sending

// add notes that a process has received a signal, and reports whether that begins a new sending.
func (s sendings) add(sig syscall.Signal, by receiver, now time.Time) (isNew bool) {
	const (
		maxEcho   = 100 * time.Millisecond // some tools signal a process, and then its group
		maxSpread = 5 * time.Second        // between the first process of a job and the last
	)
	latest, exists := s[sig]
	age := now.Sub(latest.began)
	if !exists || age > maxSpread || age > maxEcho && latest.receivers[by] {
		s[sig] = sending{began: now, receivers: map[receiver]bool{by: true}}
		return true
	}
	latest.receivers[by] = true
	return false
}

func (s *signals) receive(sig syscall.Signal, by receiver) {
	switch sig {
	case syscall.SIGTSTP:
		s.Queue.Broadcast(&msg.Suspend{})
		s.Queue.Add(Suspend{})
	case syscall.SIGCONT:
		s.Queue.Broadcast(&msg.Signal{Signal: sig})
	default:
		if sig == syscall.SIGINT && by.host == nil && s.work.PassInterrupt() {
			return
		}
		_, wasSentBefore := s.latest[sig]
		if s.latest.add(sig, by, s.Queue.Now) {
			s.act(sig, by, wasSentBefore)
		}
	}
}

// act takes a new sending of a signal.
func (s *signals) act(sig syscall.Signal, by receiver, wasSentBefore bool) {
	name := exit.SignalName(sig)
	cause := exit.Errorf(exit.Signal(sig), "ended the job, because %v received %s", by, name)
	if sig == syscall.SIGTERM {
		s.work.BeforeTerm()
	}
	switch {
	case sig == syscall.SIGUSR1 || sig == syscall.SIGUSR2 || sig == syscall.SIGALRM:
		if !s.work.HasRanks() {
			s.Print.Always("%s came before any rank had started, so none got it", name)
		}
		s.Queue.Broadcast(&msg.Signal{Signal: sig})
	case sig == syscall.SIGINT && wasSentBefore:
		s.Ending.InterruptAgain()
	case sig == syscall.SIGTERM && s.Options.Batch != nil:
		s.Ending.SchedulerTerm(cause)
	default:
		s.Ending.Interrupt(cause)
	}
}
