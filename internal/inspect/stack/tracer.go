package stack

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds the Tracer, whose one operating-system thread makes all ptrace requests.

// stopTimeout is how long threads get to stop. Those that stop early are held no longer than this.
const stopTimeout = time.Second

var errInCall = errors.New("it is in a system call that must not be interrupted")

// A Tracer stops threads and lets them go. The kernel accepts ptrace requests only from the thread that has attached,
// so the Tracer locks one thread for as long as it has work. Its zero value is ready for use, by any goroutine.
//
// It polls each thread to learn whether it has stopped. It cannot use wait4 for that, because the process's Reaper
// would consume the event. If this process dies, the kernel lets all threads go.
type Tracer struct {
	// Transient says that this process may end before those that it looks at. Such a Tracer never finishes a transfer
	// that a stop has cut short: if it died half way, the thread would be left with the wrong registers.
	Transient bool

	mu      sync.Mutex
	batches []batch
	working bool // its goroutine runs

	attached []*tracee // for the goroutine alone: those not yet let go
}

// A batch is a set of threads to capture at one moment.
type batch struct {
	targets []target
	done    chan struct{}
}

// capture gives each of targets a capture or an error.
func (t *Tracer) capture(targets []target) {
	b := batch{targets, make(chan struct{})}
	t.mu.Lock()
	t.batches = append(t.batches, b)
	if !t.working {
		t.working = true
		go t.work()
	}
	t.mu.Unlock()
	<-b.done
}

// Close waits briefly for threads that were slow to stop, so that a call which their stop fails is made again.
func (t *Tracer) Close() {
	for began := time.Now(); t.isWorking() && time.Since(began) < stopTimeout; {
		time.Sleep(time.Millisecond)
	}
}

func (t *Tracer) isWorking() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.working
}

// finishesTransfers reports whether the Tracer finishes a transfer that a stop cuts short. If so, it may stop a running
// thread at any moment.
func (t *Tracer) finishesTransfers() bool { return repairsCalls && !t.Transient }

// work is the Tracer's goroutine. It runs until no batch waits and all threads have been let go.
func (t *Tracer) work() {
	const minPause, maxPause = 20 * time.Microsecond, 5 * time.Millisecond
	runtime.LockOSThread()
	// Go ends a thread that stays locked. This one may have started ranks, which would get their parent-death signal.
	defer runtime.UnlockOSThread()
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		batches, working := t.takeBatches()
		if !working {
			return
		}
		for _, b := range batches {
			t.captureAll(b)
		}
		resumedSome := t.resumeStopped()
		if resumedSome {
			pause = minPause
		}
		if len(t.attached) > 0 {
			time.Sleep(pause)
		}
	}
}

// takeBatches empties the queue. If no work is left it clears t.working, under the same lock, so that the next batch
// starts a new goroutine.
func (t *Tracer) takeBatches() (batches []batch, working bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	batches = t.batches
	t.batches = nil
	t.working = len(batches) > 0 || len(t.attached) > 0
	return batches, t.working
}

// captureAll stops, captures and resumes the threads of a batch. It interrupts them all before it waits for any,
// because each one that stops frees a CPU on which the next can reach its stop.
func (t *Tracer) captureAll(b batch) {
	defer close(b.done)
	defer t.resumeStopped()
	defer func() {
		if failure := recover(); failure != nil {
			for _, th := range b.targets {
				th.Err = fmt.Errorf("rankrun has a fault of its own: %.200v", failure)
				th.captured = nil
			}
		}
	}()
	var running []target
	if t.finishesTransfers() {
		for _, th := range b.targets {
			interrupted := t.interrupt(th)
			if interrupted {
				running = append(running, th)
			}
		}
	} else {
		running = t.interruptWhenSafe(b.targets)
	}
	for began := time.Now(); len(running) > 0 && time.Since(began) < stopTimeout; {
		running = slices.DeleteFunc(running, target.captureIfStopped)
		time.Sleep(100 * time.Microsecond)
	}
	for _, th := range running {
		th.captureIfBlockedOrFail(errors.New("it did not stop in time to be looked at"))
	}
}

// interrupt attaches to a thread and asks it to stop, and reports whether it did. If not, it has given the thread a
// capture or an error.
func (t *Tracer) interrupt(th target) bool {
	if slices.ContainsFunc(t.attached, func(known *tracee) bool { return known.tid == th.Tid }) {
		th.captureIfBlockedOrFail(errInCall) // The Tracer is still busy with it from an earlier batch.
		return false
	}
	// A thread that runs may be in any system call, or enter one before the stop arrives. tracee.go and safe_stop.go
	// deal with that.
	if call, blocked := proc.BlockedIn(th.pid, th.Tid); blocked && !th.forceStop && !th.isSafeToStopIn(call) {
		th.captureBlocked(call)
		return false
	}
	if err := ptrace(unix.PTRACE_SEIZE, th.Tid, unix.PTRACE_O_TRACESYSGOOD); err != nil {
		captured := th.captureIfBlocked()
		if !captured {
			th.Err = explainTraceError(th.pid, err)
		}
		return false
	}
	t.attached = append(t.attached, &tracee{pid: th.pid, tid: th.Tid, mayFinish: t.finishesTransfers()})
	_ = unix.PtraceInterrupt(th.Tid) // If it has been killed, resumeStopped finds that out.
	return true
}

// resumeStopped resumes the attached threads that have stopped, however late, and forgets those that have ended. It
// reports whether any had stopped.
func (t *Tracer) resumeStopped() (someStopped bool) {
	t.attached = slices.DeleteFunc(t.attached, func(e *tracee) bool {
		s, stopped := readStop(e.tid)
		switch {
		case stopped:
			someStopped = true
			return e.resume(s)
		case !proc.TaskOf(e.pid, e.tid).Alive():
			e.reap()
			return true
		}
		return false
	})
	return someStopped
}
