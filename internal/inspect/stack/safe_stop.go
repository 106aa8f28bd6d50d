package stack

import (
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file picks a safe moment to stop a thread, for a Tracer that cannot finish a system call which a stop has cut
// short. A running thread is watched first. One that is in a long transfer uses system time and sleeps again and again,
// and is captured during a sleep, without a stop. One that does neither is in its own code, and is stopped. A transfer
// that begins at that very moment, or that never sleeps, is still at risk.

// A watchedThread is a thread that is not yet known to be safe to stop.
type watchedThread struct {
	target
	first  proc.Task // its state when the watch began
	sleeps string    // the kernel's count of its sleeps when the watch began
}

func (w *watchedThread) countSleeps() string { return proc.Status(w.Tid, "voluntary_ctxt_switches") }

// isSafeToStop reports whether a running thread can be stopped: it has not slept, and has run for a while with no
// system time. When time is up it is enough that it has not slept, because a library that polls uses system time too,
// and on a crowded host a thread may not have run at all.
func (w *watchedThread) isSafeToStop(timeIsUp bool) bool {
	const longEnough = 30 * time.Millisecond
	now := proc.TaskOf(w.pid, w.Tid)
	if w.Caller != 0 || !now.Alive() { // Inside an MPI call a stop is safe, since the library expects short counts.
		return true
	}
	inOwnCode := now.CPU-w.first.CPU >= longEnough && now.System == w.first.System
	return (inOwnCode || timeIsUp) && w.countSleeps() == w.sleeps
}

// interruptWhenSafe interrupts each of targets at a good moment, and returns those that are on their way to a stop.
func (t *Tracer) interruptWhenSafe(targets []target) (stopping []target) {
	const timeout = 250 * time.Millisecond
	var waiting []*watchedThread
	for _, th := range targets {
		w := &watchedThread{target: th, first: proc.TaskOf(th.pid, th.Tid)}
		w.sleeps = w.countSleeps()
		waiting = append(waiting, w)
	}
	for began := time.Now(); len(waiting) > 0; time.Sleep(200 * time.Microsecond) {
		late := time.Since(began) > timeout
		waiting = slices.DeleteFunc(waiting, func(w *watchedThread) bool {
			call, blocked := proc.BlockedIn(w.pid, w.Tid)
			switch {
			case blocked && !w.isSafeToStopIn(call):
				w.captureBlocked(call)
			case blocked || w.isSafeToStop(late):
				interrupted := t.interrupt(w.target)
				if interrupted {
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
