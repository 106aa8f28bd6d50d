package stack

import (
	"slices"
	"strings"
)

// This file finds what a stack can say for or against a proof of deadlock.

func (f rawFrame) isInMPI() bool { return f.module.kind == mpiModule || isMPIComponent(f.module.name) }

// isWaiting reports whether a frame is in one of the C library's functions that MPI libraries call while they wait, or
// in a tool's function of the same name.
func (f rawFrame) isWaiting() bool {
	waits := strings.Fields(`sched_yield poll ppoll __poll_chk select epoll_wait epoll_pwait
		clock_gettime gettimeofday syscall
		pthread_cond_wait pthread_cond_timedwait pthread_mutex_lock pthread_mutex_unlock pthread_spin_lock`)
	isWait := func(name string) bool { return slices.Contains(waits, name) }
	return slices.ContainsFunc(f.module.namesAt(f.offset), isWait)
}

// isLibraryCode reports whether a frame is known not to run the program's own code. Python's interpreter and a signal's
// trampoline may both lead to such code, so they do not count.
func (f rawFrame) isLibraryCode() bool {
	if f.module.kind == userModule {
		return f.isWaiting()
	}
	return f.module.kind == mpiModule || f.module.kind == systemModule && !f.module.isPython() && !f.signal
}

// recordedCall returns the index of the recorder's wrapper for the call that the Request describes, or -1. That call is
// the one that returns to the same address, from the same part of the stack.
func (t *backtrace) recordedCall() int {
	for i := 1; i < len(t.frames) && t.Caller != 0; i++ {
		caller := t.frames[i]
		holdsFrame := t.frames[0].values[stackPointer] <= t.Frame && t.Frame < caller.values[stackPointer]
		if caller.pc == t.Caller && holdsFrame && t.frames[i-1].module.kind == mpiModule {
			return i - 1
		}
	}
	return -1
}

// setProofFields fills in the fields of a View that a proof rests on.
func (t *backtrace) setProofFields(v *View) {
	inner := t.frames
	if at := t.recordedCall(); at >= 0 {
		v.InRecordedCall = true
		inner = t.frames[:at]
	} else {
		for i, f := range t.frames {
			if f.isInMPI() {
				inner = t.frames[:i+1]
			}
		}
	}
	isForeign := func(f rawFrame) bool { return !f.isLibraryCode() }
	v.OnlyLibrary = len(t.frames) > 0 && !slices.ContainsFunc(inner, isForeign)
	innermost := slices.IndexFunc(t.frames, rawFrame.isInMPI)
	v.InWaitLoop = innermost == 0 || innermost > 0 && t.frames[innermost-1].isWaiting()
	v.LibrarysThread = t.complete && innermost >= 0 && !slices.ContainsFunc(t.frames, isForeign)
}
