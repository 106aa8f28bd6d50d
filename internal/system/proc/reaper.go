// Package proc starts, reaps, finds and ends processes.
package proc

import (
	"errors"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// Closed in a list of files leaves that descriptor closed in the child.
const Closed = ^uintptr(0)

// A Reaper collects all children of this process, adopted orphans included.
// A process may have only one, and must start all its children through it.
type Reaper struct {
	// forking is shared by those who start a child. The reaper takes it to be
	// sure that a child which has ended is in watchers.
	forking  sync.RWMutex
	watchers sync.Map    // pid → func(syscall.WaitStatus)
	spared   atomic.Bool // see Spare
	started  chan struct{}
	emptied  chan struct{}
}

// NewReaper makes this process adopt its orphaned descendants, and starts reaping.
func NewReaper() *Reaper {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // in every kernel that Go runs on, bar 3.2 and 3.3
	r := &Reaper{started: make(chan struct{}, 1), emptied: make(chan struct{}, 1)}
	go r.reap()
	return r
}

// Start runs a program. watch is called whenever it stops and once when it
// ends, on the reaper's goroutine, so it must not wait for another child.
func (r *Reaper) Start(path string, argv []string, attr *syscall.ProcAttr, watch func(syscall.WaitStatus)) (int, error) {
	r.forking.RLock()
	defer r.forking.RUnlock()
	pid, err := syscall.ForkExec(path, argv, attr)
	if err != nil {
		return 0, err
	}
	r.watchers.Store(pid, watch)
	nudge(r.started)
	return pid, nil
}

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (r *Reaper) reap() {
	<-r.started
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			nudge(r.emptied)
			<-r.started
		case err == nil && !isTraceStop(status):
			r.tell(pid, status)
			if r.spared.Load() { // it may have been the last child that counts
				nudge(r.emptied)
			}
		}
	}
}

// isTraceStop reports whether a child has stopped for a tracer in this process, which will let it go on. Such a stop
// names a ptrace event, or is at a system call.
func isTraceStop(status syscall.WaitStatus) bool {
	return status.Stopped() && (status>>16 != 0 || status.StopSignal() == syscall.SIGTRAP|0x80)
}

func (r *Reaper) tell(pid int, status syscall.WaitStatus) {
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
	watch.(func(syscall.WaitStatus))(status)
}

// Emptied is nudged when the last child has been reaped. The nudge may be stale: ask Childless.
func (r *Reaper) Emptied() <-chan struct{} { return r.emptied }

// Childless reports whether this process has no child, and so no descendant.
func Childless() bool {
	var info unix.Siginfo
	return errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), syscall.ECHILD)
}

// Unwaited is the name that a helper takes if a file system may keep it from ending, even when killed. It must die with
// its parent, for it is not among the Descendants, and so nobody kills it, waits for it or names it as left behind.
const Unwaited = "rankrun-stacks"

// Spare tells the Reaper that a child which has taken the name Unwaited may not end for a long time.
func (r *Reaper) Spare() {
	r.spared.Store(true)
	nudge(r.emptied)
}

// Childless is the function of that name, but passes over a child that has been spared.
func (r *Reaper) Childless() bool { return Childless() || r.spared.Load() && len(Descendants()) == 0 }

// OnEnd returns a watcher for Start that passes on only the child's end. ended must have room.
func OnEnd(ended chan<- syscall.WaitStatus) func(syscall.WaitStatus) {
	return func(status syscall.WaitStatus) {
		if !status.Stopped() {
			ended <- status
		}
	}
}

// StartAlone is Start for a process that has no Reaper. watch is called only when the child has ended.
func StartAlone(path string, argv []string, attr *syscall.ProcAttr, watch func(syscall.WaitStatus)) (int, error) {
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
