package survey

import (
	"slices"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file checks the premises that a proof needs of one rank, which are numbers 2 to 6 in docs/proof.md. It reads no
// file and no clock.
//
// A rank that the record shows as blocked starts out in doubt. Only its stacks lift that doubt, or the record alone
// where no stack can be had.

// premises is what is known of a rank that is in an MPI call, or in MPI_Finalize.
type premises struct {
	reading      record.Reading
	waiters      []record.Waiter // none for a rank that is only in MPI_Finalize
	threads      []int           // all that the process has; nil if it has ended
	hadChance    bool            // it has been seen to run or sleep for long enough, and has got no further
	catchesAlarm bool            // it has a handler for SIGALRM
	othersSleep  bool            // all programThreads sleep until another thread wakes them
}

// otherThreads returns the threads that may call MPI while the waiters are blocked. Below MPI_THREAD_MULTIPLE no thread
// may, and in MPI_Finalize none may once the clean-up is over.
func (p premises) otherThreads() []int {
	if !p.reading.ThreadMultiple || len(p.waiters) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.threads), func(tid int) bool {
		return slices.ContainsFunc(p.waiters, func(w record.Waiter) bool { return w.Tid == tid })
	})
}

// isInitThread reports whether a thread has appeared during MPI_Init and has made no call, as the library's own do.
func (p premises) isInitThread(tid int) bool { return slices.Contains(p.reading.InitThreads, tid) }

// programThreads returns those of otherThreads that are not taken to be the library's.
func (p premises) programThreads() []int { return slices.DeleteFunc(p.otherThreads(), p.isInitThread) }

// doubtOfRecord returns the doubt that the record and /proc give. If they give none it returns evidence.Unchecked,
// because the stacks are still to be seen.
func (p premises) doubtOfRecord() evidence.Doubt {
	switch {
	case len(p.waiters) == 0 && !p.reading.CleanedUp:
		return evidence.Unseen
	case len(p.waiters) == 0:
		return evidence.Unchecked
	case len(p.programThreads()) > 0 && !p.othersSleep || p.reading.ThreadMultiple && p.threads == nil:
		return evidence.Threads
	case slices.ContainsFunc(p.waiters, func(w record.Waiter) bool { return w.Polls }):
		return evidence.Polls
	case !p.hadChance:
		return evidence.Starved
	case p.catchesAlarm:
		return evidence.Alarm
	}
	return evidence.Unchecked
}

// calls returns the threads that must be found in a call: the waiters, or else the one that has called MPI_Finalize.
func (p premises) calls() []record.Waiter {
	if len(p.waiters) == 0 {
		return []record.Waiter{p.reading.Finalizer}
	}
	return p.waiters
}

// doubtOfStacks takes the stacks of calls and then those of otherThreads, in that order. It returns "" if they bear
// the record out.
func (p premises) doubtOfStacks(stacks []*stack.Thread) evidence.Doubt {
	calls := len(p.calls())
	// Stacks are missing if the rank had not yet stood still for long enough to be stopped.
	if len(stacks) != calls+len(p.otherThreads()) {
		return evidence.Starved
	}
	for _, t := range stacks[:calls] {
		if doubt := p.doubtOfCall(t); doubt != "" {
			return doubt
		}
	}
	for _, t := range stacks[calls:] {
		if doubt := p.doubtOfOtherThread(t); doubt != "" {
			return doubt
		}
	}
	return ""
}

// doubtOfCall checks that a thread is still in the call on record, and that only the library runs there.
func (p premises) doubtOfCall(t *stack.Thread) evidence.Doubt {
	switch {
	case t.Err != nil:
		return p.doubtWithoutStack()
	case !t.View.InRecordedCall || !t.View.OnlyLibrary:
		return evidence.Unconfirmed
	case p.reading.Callbacks && len(p.waiters) > 0 && !t.View.InWaitLoop:
		// A callback that ends in a tail call, of sleep for example, leaves no frame of its own. So a program that has
		// callbacks must be found in the library's own wait.
		return evidence.Unconfirmed
	}
	return ""
}

// doubtWithoutStack trusts the record of a call only if the program has no way to leave the call unnoticed: it has no
// callback, and the waiting threads still exist. It never trusts the record of MPI_Finalize.
func (p premises) doubtWithoutStack() evidence.Doubt {
	hasEnded := func(w record.Waiter) bool { return p.threads != nil && !slices.Contains(p.threads, w.Tid) }
	switch {
	case len(p.waiters) == 0:
		return evidence.Unseen
	case p.reading.Callbacks || slices.ContainsFunc(p.waiters, hasEnded):
		return evidence.Unconfirmed
	}
	return ""
}

// doubtOfOtherThread checks that a thread is the library's, or is an idle worker of a pool such as OpenMP's. Such a
// worker gets work only from the program's other threads, and those are all blocked in MPI.
func (p premises) doubtOfOtherThread(t *stack.Thread) evidence.Doubt {
	switch {
	case p.isInitThread(t.Tid):
		return p.doubtOfInitThread(t)
	case p.othersSleep && t.Err == nil && t.View.IdleWorker:
		return ""
	}
	return evidence.Threads
}

// doubtOfInitThread checks that a thread which has appeared during MPI_Init is the library's. It is if no other thread
// could have started it, or if its whole stack is the library's. In neither case may the stack show the program's code.
func (p premises) doubtOfInitThread(t *stack.Thread) evidence.Doubt {
	hasStack := t.Err == nil
	if hasStack && !t.View.OnlyLibrary {
		return evidence.Threads
	}
	if p.reading.SingleThreaded || hasStack && t.View.LibrarysThread {
		return ""
	}
	return evidence.Threads
}
