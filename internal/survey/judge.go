package survey

// This file decides what a rank's record, its threads' states and their stacks mean together.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/evidence"
	"github.com/rankrun/rankrun/internal/proc"
	"github.com/rankrun/rankrun/internal/record"
	"github.com/rankrun/rankrun/internal/stack"
)

// judgeRecord is the first step. It goes by the page and by /proc, before any stack is taken.
func (l *look) judgeRecord() {
	if l.Recorded && l.reading.Told {
		l.believe()
	} else {
		l.judgeThreads()
	}
}

// waiting returns the threads that are in a call, or that do little but poll.
func (l *look) waiting() []record.Waiter {
	const lately = 10 * time.Second
	if !l.Recorded || l.Stage == evidence.Exited {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(l.reading.Waiters), func(w record.Waiter) bool { return w.Polls && time.Since(l.polledAt) > lately })
}

// believe takes a Go rank at its word. Another goroutine may always go on.
func (l *look) believe() {
	if l.Stage == evidence.Exited {
		return
	}
	r := l.reading
	for _, w := range r.Waiters {
		l.Waits = append(l.Waits, w.Wait)
	}
	if l.Stack, l.Doubt = r.Stack, evidence.Goroutines; len(r.Stack) > 0 {
		l.Place = r.Stack[len(r.Stack)-1]
	}
	if len(l.Waits) > 0 {
		l.Stack = append(l.Stack, evidence.Frame{Function: l.Waits[0].Call})
	} else if l.Stage == evidence.Running {
		l.Activity = cmp.Or(r.Activity, evidence.Computing)
	}
	if r.Polling {
		l.Doubt = evidence.Polls
	}
	if state := activityOf(l.program, l.program); !l.ended && (state == evidence.Stopped || state == evidence.Debugged) {
		l.Activity = state
	}
}

// judgeThreads fills in the rank's Waits, and what might keep it from being blocked in them.
func (l *look) judgeThreads() {
	waiters := l.waiting()
	var inMPI []int
	for _, w := range waiters {
		if l.Waits, inMPI = append(l.Waits, w.Wait), append(inMPI, w.Tid); w.Polls {
			l.Doubt = evidence.Polls
		}
	}
	if len(waiters) > 0 && l.awake < settlingTicks {
		l.Doubt = cmp.Or(l.Doubt, evidence.Starved)
	}
	if l.ended {
		if l.Stage == evidence.Running && len(waiters) == 0 {
			l.Activity = evidence.Busy
		}
		return
	}
	others := slices.DeleteFunc(proc.Threads(l.program), func(tid int) bool { return slices.Contains(inMPI, tid) || slices.Contains(l.reading.Helpers, tid) })
	isRunning := func(tid int) bool { return proc.TaskOf(l.program, tid).State == 'R' }
	if len(waiters) == 0 {
		if l.Activity = activityOf(l.program, l.program); l.Activity == evidence.OnLock && slices.ContainsFunc(others, isRunning) {
			l.Activity = evidence.Computing
		}
	} else {
		l.Activity = activityOf(l.program, l.threadOf(waiters[0]))
	}
	if len(waiters) > 0 || l.Stage == evidence.InFinalize {
		l.Activity = hindrance(l.Activity)
	}
	if len(waiters) > 0 && l.reading.Multiple && len(others) > 0 {
		if l.Doubt = evidence.Threads; l.Activity == "" && slices.ContainsFunc(others, isRunning) {
			l.Activity, l.Waits = evidence.Computing, nil
		}
	}
}

// requests says whose stacks are to be taken. Each comes back in l.threads, with a View or an error.
func (l *look) requests(movingToo bool) (requests []stack.Request) {
	for _, tid := range l.threadsToSample(movingToo) {
		requests = append(requests, stack.Request{Tid: tid, Inner: true})
	}
	return requests
}

func (l *look) threadsToSample(movingToo bool) []int {
	const most = 64
	switch waiters := l.waiting(); {
	case l.ended || l.Recorded && !movingToo && time.Since(l.since) < evidence.Settling:
		return nil
	case len(waiters) > 0 && len(l.Waits) > 0:
		return []int{l.threadOf(waiters[0])}
	case l.Recorded && !l.reading.Multiple || l.Stage == evidence.BeforeInit:
		return []int{l.program}
	}
	threads := slices.DeleteFunc(proc.Threads(l.program), func(tid int) bool { return slices.Contains(l.reading.Helpers, tid) })
	return threads[:min(len(threads), most)]
}

// needsAnotherSample reports whether a rank that polls has been caught between two calls.
func (l *look) needsAnotherSample() bool {
	return l.Doubt == evidence.Polls && len(l.threads) > 0 && l.threads[0].Err == nil && !l.threads[0].View.InMPI
}

// judgeStacks is the second step, in a survey that takes stacks. It is taken also if none could be had.
func (l *look) judgeStacks() {
	v, ok := l.view()
	if !ok && l.Recorded && l.sample.steps == l.pulse.Steps && l.sample.view.Outer != nil {
		v, ok = l.sample.view, true
	}
	if ok {
		l.apply(v)
	} else if len(l.threads) > 0 {
		l.note(l.threads[0].Err)
		if l.Stage == evidence.InFinalize {
			l.Doubt = evidence.Unseen
		}
	}
	if waiters := l.waiting(); len(waiters) > 0 && len(l.Waits) > 0 && (!ok || !v.InMPI) {
		l.Place = cmp.Or(l.callers[waiters[0].Caller], l.Place)
	}
}

// view returns the stack of the thread that says most about the rank, and remembers it.
func (l *look) view() (v stack.View, ok bool) {
	threads := slices.DeleteFunc(slices.Clone(l.threads), func(t *stack.Thread) bool { return t.Err != nil })
	if len(threads) == 0 {
		l.sample.since = cmp.Or(l.sample.since, time.Now())
		return v, false
	}
	chosen := slices.IndexFunc(threads, func(t *stack.Thread) bool {
		if l.Recorded {
			return !t.View.InMPI && proc.TaskOf(l.program, t.Tid).State == 'R'
		}
		return t.View.InMPI && t.View.Call != "" // the library's own threads are in no call
	})
	v = threads[max(0, chosen)].View
	l.sample.view, l.sample.steps = v, l.pulse.Steps
	if !l.Recorded && (l.sample.since.IsZero() || l.sample.mark != v.Mark) {
		if !l.sample.since.IsZero() {
			l.sample.moves++
		}
		l.sample.mark, l.sample.since = v.Mark, time.Now()
	}
	return v, true
}

// apply adds what a stack shows. Where it contradicts the record, it wins.
func (l *look) apply(v stack.View) {
	l.Stack, l.Inner, l.Place = v.Outer, v.Inner, v.Place
	if v.Gap != "" {
		l.Gaps = append(l.Gaps, v.Gap)
	}
	call := cmp.Or(v.Call, "an MPI call")
	switch {
	case l.ended:
	case !v.InMPI && v.Complete && len(l.Waits) > 0 && l.Doubt != evidence.Polls: // an exception has left the call
		l.Waits, l.Activity = nil, activityOf(l.program, l.program)
	case !v.InMPI || l.Stage == evidence.InInit:
	case v.Callback:
		if l.Activity = cmp.Or(hindrance(l.Activity), evidence.Callback); len(l.Waits) == 0 && l.Stage != evidence.InFinalize {
			l.Waits = []evidence.Wait{{Call: call, Kind: evidence.ForAll, Strangers: true}}
		}
	case len(l.Waits) > 0 || l.Stage == evidence.InFinalize:
	case strings.HasPrefix(call, "MPI_Init") && call != "MPI_Initialized":
		l.Stage, l.Activity = evidence.InInit, hindrance(l.Activity)
	case call == "MPI_Finalize":
		l.Stage, l.Activity = evidence.InFinalize, hindrance(l.Activity)
	case isBrief(call) || l.Recorded && len(l.reading.Waiters) > 0: // it polls between pieces of work
	default:
		l.Waits, l.Activity = []evidence.Wait{{Call: call, Kind: evidence.ForAll, Strangers: true}}, hindrance(l.Activity)
	}
}

// isBrief reports whether a call waits for nobody, so that a rank in it is just passing through.
func isBrief(call string) bool {
	return slices.Contains([]string{"MPI_Wtime", "MPI_Comm_rank", "MPI_Comm_size", "MPI_Pack", "MPI_Unpack", "MPI_Reduce_local", "MPI_Initialized"}, call) ||
		strings.HasPrefix(call, "MPI_Type_")
}

// conclude is the last step. It decides whether the rank has stood still, now that all else has been read.
func (l *look) conclude() {
	if l.Still = time.Since(l.since); l.Recorded {
		if l.page.Pulse().Steps != l.pulse.Steps {
			l.Still = 0
		}
		l.Moving = l.Still < evidence.Settling
	} else if l.Stage != evidence.BeforeInit && l.Stage != evidence.Exited {
		l.Still = time.Since(cmp.Or(l.sample.since, time.Now()))
		l.Moving = l.Still < betweenSamples || l.sample.moves > 0 && l.Still < evidence.Settling
	}
	if l.Moving {
		l.Flows, l.Doubt = nil, ""
		for i := range l.Seats {
			l.Seats[i].History.Counted = false
		}
	}
}
