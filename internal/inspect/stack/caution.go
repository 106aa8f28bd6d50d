package stack

import (
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// Where a system call that a stop has cut short cannot be finished, a thread that runs is watched before it is
// stopped. One that is in a long transfer uses system time and sleeps again and again, and can be read while it sleeps.
// One that does neither is in its own code. A transfer that begins just then, or that never sleeps, is still at risk.

// A watched is a thread that is not yet known to bear a stop.
type watched struct {
	target
	first  proc.Task // as it was when the watch began
	sleeps string    // the kernel's count of them, then
}

func (w *watched) countSleeps() string { return proc.Status(w.Tid, "voluntary_ctxt_switches") }

// bearsStop reports whether a thread that runs can be stopped. When time is up, it is enough that it has not slept,
// since a library that polls uses system time too, and on a crowded host a thread may not have had its turn.
func (w *watched) bearsStop(timeIsUp bool) bool {
	const longEnough = 30 * time.Millisecond
	now := proc.TaskOf(w.pid, w.Tid)
	if w.Caller != 0 || !now.Alive() { // the calls that an MPI library makes expect short counts
		return true
	}
	inOwnCode := now.CPU-w.first.CPU >= longEnough && now.System == w.first.System
	return (inOwnCode || timeIsUp) && w.countSleeps() == w.sleeps
}

// interruptWithCare interrupts each of targets at a good moment, and returns those that are on their way to a stop.
func (t *Tracer) interruptWithCare(targets []target) (stopping []target) {
	const patience = 250 * time.Millisecond
	var waiting []*watched
	for _, c := range targets {
		w := &watched{target: c, first: proc.TaskOf(c.pid, c.Tid)}
		w.sleeps, waiting = w.countSleeps(), append(waiting, w)
	}
	for began := time.Now(); len(waiting) > 0; time.Sleep(200 * time.Microsecond) {
		late := time.Since(began) > patience
		waiting = slices.DeleteFunc(waiting, func(w *watched) bool {
			call, blocked := proc.BlockedIn(w.pid, w.Tid)
			switch {
			case blocked && !w.bearsStopIn(call):
				w.keepBlocked(call)
			case blocked || w.bearsStop(late):
				if t.interrupt(w.target) {
					stopping = append(stopping, w.target)
				}
			case late:
				w.Err = errInCall
			default:
				return false
			}
			return true
		})
	}
	return stopping
}
