package proc

import (
	"errors"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file starts child processes and collects them when they end.

// Closed in a list of files leaves that descriptor closed in the child.
const Closed = ^uintptr(0)

// A Watcher is told of a child's change of state.
type Watcher = func(syscall.WaitStatus)

// A Reaper collects all children of this process, adopted orphans included. A process may have only one, and must start
// all its children through it.
type Reaper struct {
	// forking is read-locked from before a fork until the child is in watchers. A child may end sooner than that, so
	// the Reaper takes the write lock before it concludes that a pid is unknown.
	forking   sync.RWMutex
	watchers  sync.Map    // pid → Watcher
	peaks     sync.Map    // pid → bytes; see TakePeak
	abandoned atomic.Bool // see AbandonUnwaited
	started   chan struct{}
	emptied   chan struct{}
}

// NewReaper makes this process adopt its orphaned descendants, and starts reaping.
func NewReaper() *Reaper {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // It fails only on kernels before 3.4.
	r := &Reaper{started: make(chan struct{}, 1), emptied: make(chan struct{}, 1)}
	go r.reap()
	return r
}

// Start runs a program. watch is called whenever it stops and once when it
// ends, on the reaper's goroutine, so it must not wait for another child.
func (r *Reaper) Start(path string, argv []string, attr *syscall.ProcAttr, watch Watcher) (int, error) {
	r.forking.RLock()
	defer r.forking.RUnlock()
	pid, err := syscall.ForkExec(path, argv, attr)
	if err != nil {
		return 0, err
	}
	r.Adopt(pid, watch)
	return pid, nil
}

// Adopt watches a child. If that was started before the Reaper, no call of Start may come first, since the child could
// then be reaped unseen.
func (r *Reaper) Adopt(pid int, watch Watcher) {
	r.watchers.Store(pid, watch)
	notify(r.started)
}

// notify puts a value in a channel of capacity one, unless one is there already.
func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// reap is the Reaper's goroutine. While there is no child it sleeps until the next Start, since wait4 would fail at
// once.
func (r *Reaper) reap() {
	<-r.started
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, &usage)
		switch {
		case errors.Is(err, syscall.ECHILD):
			notify(r.emptied)
			<-r.started
		case err == nil && !isTraceStop(status):
			if status.Signal() == syscall.SIGKILL || status.ExitStatus() == 128+int(syscall.SIGKILL) {
				r.peaks.Store(pid, usage.Maxrss<<10)
			}
			r.callWatcher(pid, status)
			if r.abandoned.Load() { // An abandoned child keeps wait4 from ever reporting ECHILD.
				notify(r.emptied)
			}
		}
	}
}

// TakePeak returns the most memory that a child has held which SIGKILL has ended, or whose own child it has. It returns
// 0 for any other, and when asked again.
func (r *Reaper) TakePeak(pid int) int64 {
	peak, _ := r.peaks.LoadAndDelete(pid)
	bytes, _ := peak.(int64)
	return bytes
}

// isTraceStop reports whether a child has stopped for a tracer in this process, which will resume it. Such a stop names
// a ptrace event, or is at a system call.
func isTraceStop(status syscall.WaitStatus) bool {
	const eventShift = 16
	const syscallStop = syscall.SIGTRAP | 0x80 // as PTRACE_O_TRACESYSGOOD marks it
	return status.Stopped() && (status>>eventShift != 0 || status.StopSignal() == syscallStop)
}

// callWatcher passes a status to the child's watcher. An adopted orphan has none.
func (r *Reaper) callWatcher(pid int, status syscall.WaitStatus) {
	watch, known := r.watchers.Load(pid)
	if !known {
		r.forking.Lock()
		watch, known = r.watchers.Load(pid)
		r.forking.Unlock()
	}
	if !known {
		return
	}
	if !status.Stopped() {
		r.watchers.Delete(pid)
	}
	watch.(Watcher)(status)
}

// Emptied gets a value when the last child has been reaped. The value may be stale, so confirm it with Childless.
func (r *Reaper) Emptied() <-chan struct{} { return r.emptied }

// Childless reports whether this process has no child, and so no descendant.
func Childless() bool {
	var info unix.Siginfo
	return errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), syscall.ECHILD)
}

// UnwaitedName is the name that a helper process takes if a hung file system may keep it from ending, even when killed.
// Descendants leaves it out, so that rankrun neither waits for it nor reports it as left behind. The helper must
// therefore arrange to die with its parent.
const UnwaitedName = "rankrun-stacks"

// AbandonUnwaited tells the Reaper that a child named UnwaitedName may not end for a long time. From then on, Childless
// ignores such children.
func (r *Reaper) AbandonUnwaited() {
	r.abandoned.Store(true)
	notify(r.emptied)
}

// Childless reports whether this process has no child that it must wait for.
func (r *Reaper) Childless() bool {
	return Childless() || r.abandoned.Load() && len(Descendants()) == 0
}

// OnEnd returns a watcher for Start that passes on only the child's end. ended must have room.
func OnEnd(ended chan<- syscall.WaitStatus) Watcher {
	return func(status syscall.WaitStatus) {
		if !status.Stopped() {
			ended <- status
		}
	}
}

// StartWithoutReaper is Start for a process that has no Reaper. watch is called only when the child has ended.
func StartWithoutReaper(path string, argv []string, attr *syscall.ProcAttr, watch Watcher) (int, error) {
	pid, err := syscall.ForkExec(path, argv, attr)
	if err != nil {
		return 0, err
	}
	go func() {
		var status syscall.WaitStatus
		for err := error(syscall.EINTR); errors.Is(err, syscall.EINTR); {
			_, err = syscall.Wait4(pid, &status, 0, nil)
		}
		watch(status)
	}()
	return pid, nil
}
