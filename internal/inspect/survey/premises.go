package survey

// This file holds the premises that a proof needs of one rank. docs/proof.md gives the whole argument.
//
// A rank that the record shows as blocked starts out in doubt. Only its stacks lift that doubt, or the
// record alone where no stack can be had. Nothing here reads a file or a clock.

import (
	"slices"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// premises is what is known of a rank that is in an MPI call, or in MPI_Finalize.
type premises struct {
	reading record.Reading
	waiters []record.Waiter // none for a rank that is only in MPI_Finalize
	threads []int           // all that the process has; nil if it has ended
	watched bool            // it has been seen to run, and to get no further, for long enough
	alarm   bool            // it has a handler for SIGALRM
}

// unaccounted returns the threads that may call MPI while the waiters are blocked. Below
// MPI_THREAD_MULTIPLE no thread may, and in MPI_Finalize none may once the clean-up is over.
func (p premises) unaccounted() []int {
	if !p.reading.ThreadMultiple || len(p.waiters) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.threads), func(tid int) bool {
		return slices.ContainsFunc(p.waiters, func(w record.Waiter) bool { return w.Tid == tid })
	})
}

func (p premises) isHelper(tid int) bool { return slices.Contains(p.reading.InitThreads, tid) }

// doubtOfRecord returns evidence.Unchecked if the record and /proc give no reason for doubt.
func (p premises) doubtOfRecord() evidence.Doubt {
	others := slices.DeleteFunc(p.unaccounted(), p.isHelper)
	switch {
	case len(p.waiters) == 0 && !p.reading.CleanedUp:
		return evidence.Unseen
	case len(p.waiters) == 0:
		return evidence.Unchecked
	case len(others) > 0 || p.reading.ThreadMultiple && p.threads == nil:
		return evidence.Threads
	case slices.ContainsFunc(p.waiters, func(w record.Waiter) bool { return w.Polls }):
		return evidence.Polls
	case !p.watched:
		return evidence.Starved
	case p.alarm:
		return evidence.Alarm
	}
	return evidence.Unchecked
}

// calls returns the threads that must be found in a call.
func (p premises) calls() []record.Waiter {
	if len(p.waiters) == 0 {
		return []record.Waiter{p.reading.Finalizer}
	}
	return p.waiters
}

// doubtOfStacks takes the stacks of calls and then those of unaccounted, in that order. It returns "" if they bear the record out.
func (p premises) doubtOfStacks(stacks []*stack.Thread) evidence.Doubt {
	calls := len(p.calls())
	if len(stacks) != calls+len(p.unaccounted()) {
		return evidence.Starved // it was not yet still for long enough to be stopped
	}
	for i, t := range stacks {
		doubt := p.doubtOfHelper(t)
		if i < calls {
			doubt = p.doubtOfCall(t)
		}
		if doubt != "" {
			return doubt
		}
	}
	return ""
}

func (p premises) doubtOfCall(t *stack.Thread) evidence.Doubt {
	switch {
	case t.Err != nil:
		return p.doubtWithoutStack()
	case !t.View.InRecordedCall || !t.View.OnlyLibrary:
		return evidence.Unconfirmed
	case p.reading.Callbacks && len(p.waiters) > 0 && !t.View.InWaitLoop:
		return evidence.Unconfirmed // an error handler that ends in a call of sleep leaves no frame of its own
	}
	return ""
}

// doubtWithoutStack trusts the record of a call only if the program has no way to leave the call unnoticed.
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

// doubtOfHelper accepts a thread that has appeared during MPI_Init as the library's if no other thread
// could have started it, or else if its whole stack is the library's. Code of the program's refutes either.
func (p premises) doubtOfHelper(t *stack.Thread) evidence.Doubt {
	seen := t.Err == nil
	if seen && !t.View.OnlyLibrary {
		return evidence.Threads
	}
	if p.reading.SingleThreaded || seen && t.View.LibrarysThread {
		return ""
	}
	return evidence.Threads
}
