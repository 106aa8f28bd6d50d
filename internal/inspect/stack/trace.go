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

// stopPatience is how long threads get to stop. Those that have are held for no longer.
const stopPatience = time.Second

var errInCall = errors.New("it is in a system call that must not be interrupted")

// A Tracer stops threads and lets them go. Only the thread that has attached to another may do either, so all of that
// is done on one thread, which the Tracer holds while it has work. Its zero value is ready for use, by any goroutine.
//
// It never waits for a child, since the process's Reaper would take that news, and asks each thread whether it has
// stopped instead. If this process dies, the kernel lets all go.
type Tracer struct {
	// Transient says that this process may end before those that it looks at. Such a Tracer never finishes a transfer
	// that a stop has cut short: if it died half way, the thread would be left with the wrong registers.
	Transient bool

	mu      sync.Mutex
	orders  []order
	working bool // its goroutine runs

	attached []*tracee // for the goroutine alone: those not yet let go
}

// An order is threads to capture at one moment.
type order struct {
	targets []target
	done    chan struct{}
}

// capture gives each of targets a capture or an error.
func (t *Tracer) capture(targets []target) {
	o := order{targets, make(chan struct{})}
	t.mu.Lock()
	t.orders = append(t.orders, o)
	if !t.working {
		t.working = true
		go t.work()
	}
	t.mu.Unlock()
	<-o.done
}

// Close waits briefly for threads that were slow to stop, so that a call which their stop fails is made again.
func (t *Tracer) Close() {
	for began := time.Now(); t.isWorking() && time.Since(began) < stopPatience; {
		time.Sleep(time.Millisecond)
	}
}

func (t *Tracer) isWorking() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.working
}

// finishesTransfers reports whether a thread may be stopped at any moment.
func (t *Tracer) finishesTransfers() bool { return repairsCalls && !t.Transient }

func (t *Tracer) work() {
	const shortestPause, longestPause = 20 * time.Microsecond, 5 * time.Millisecond
	runtime.LockOSThread()
	defer runtime.UnlockOSThread() // the thread must not end, for it may have started ranks
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		t.mu.Lock()
		orders := t.orders
		t.orders, t.working = nil, len(orders) > 0 || len(t.attached) > 0
		working := t.working
		t.mu.Unlock()
		if !working {
			return
		}
		for _, o := range orders {
			t.carryOut(o)
		}
		if t.tend() {
			pause = shortestPause
		}
		if len(t.attached) > 0 {
			time.Sleep(pause)
		}
	}
}

// carryOut stops all threads at once, since each that stops frees a CPU for the next.
func (t *Tracer) carryOut(o order) {
	defer close(o.done)
	defer t.tend()
	defer func() {
		if failure := recover(); failure != nil {
			for _, c := range o.targets {
				c.Err, c.captured = fmt.Errorf("rankrun has a fault of its own: %.200v", failure), nil
			}
		}
	}()
	var running []target
	if t.finishesTransfers() {
		running = slices.DeleteFunc(slices.Clone(o.targets), func(c target) bool { return !t.interrupt(c) })
	} else {
		running = t.interruptWithCare(o.targets)
	}
	for began := time.Now(); len(running) > 0 && time.Since(began) < stopPatience; time.Sleep(100 * time.Microsecond) {
		running = slices.DeleteFunc(running, target.keepIfStopped)
	}
	for _, c := range running {
		if !c.peek() {
			c.Err = errors.New("it did not stop in time to be looked at")
		}
	}
}

// interrupt reports whether a thread is now on its way to a stop. If not, it has its capture or its error.
func (t *Tracer) interrupt(c target) bool {
	if slices.ContainsFunc(t.attached, func(known *tracee) bool { return known.tid == c.Tid }) {
		if !c.peek() {
			c.Err = errInCall
		}
		return false
	}
	// A thread that runs may be in any system call, or enter one before the stop arrives. See tracee and watched.
	if call, blocked := proc.BlockedIn(c.pid, c.Tid); blocked && !c.anyway && !c.bearsStopIn(call) {
		c.keepBlocked(call)
		return false
	}
	if err := ptrace(unix.PTRACE_SEIZE, c.Tid, unix.PTRACE_O_TRACESYSGOOD); err != nil {
		if !c.peek() {
			c.Err = refusal(c.pid, err)
		}
		return false
	}
	t.attached = append(t.attached, &tracee{pid: c.pid, tid: c.Tid, mayFinish: t.finishesTransfers()})
	_ = unix.PtraceInterrupt(c.Tid) // it may have been killed
	return true
}

// tend sends on the threads that have stopped, however late. It reports whether there were any.
func (t *Tracer) tend() (someStopped bool) {
	t.attached = slices.DeleteFunc(t.attached, func(e *tracee) bool {
		s, stopped := stopOf(e.tid)
		switch {
		case stopped:
			someStopped = true
			return e.resume(s)
		case !proc.TaskOf(e.pid, e.tid).Alive():
			e.bury()
			return true
		}
		return false
	})
	return someStopped
}
