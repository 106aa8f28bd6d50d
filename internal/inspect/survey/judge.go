package survey

// This file decides what a rank's record, its threads' states and their stacks mean together.

import (
	"cmp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// judgeRecord is the first step. It goes by the page and by /proc, before any stack is taken.
func (l *look) judgeRecord() {
	if l.Recorded && l.reading.SelfReported {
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
		l.Location = r.Stack[len(r.Stack)-1]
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
	for _, w := range waiters {
		l.Waits = append(l.Waits, w.Wait)
	}
	l.premises = premises{reading: l.reading, waiters: waiters, watched: l.awake >= settlingTicks}
	if !l.ended {
		l.premises.threads, l.premises.alarm = proc.Threads(l.program), proc.Catches(l.program, syscall.SIGALRM)
	}
	if l.isInCall() {
		l.Doubt = l.premises.doubtOfRecord()
	}
	isWorking := func(tid int) bool { return !l.premises.isHelper(tid) && proc.TaskOf(l.program, tid).State == 'R' }
	switch {
	case l.ended && l.Stage == evidence.Running && len(waiters) == 0:
		l.Activity = evidence.Busy
	case l.ended:
	case l.isInCall():
		first := l.premises.calls()[0]
		l.Activity = activityOf(l.program, l.threadOf(first))
		if l.Activity != evidence.InIO || !strings.HasPrefix(first.Call, "MPI_File_") {
			l.Activity = hindrance(l.Activity)
		}
		if l.Activity == "" && slices.ContainsFunc(l.premises.unaccounted(), isWorking) {
			l.Activity, l.Waits = evidence.Computing, nil
		}
	default:
		l.Activity = activityOf(l.program, l.program)
		if l.Activity == evidence.OnLock && slices.ContainsFunc(l.premises.threads, isWorking) {
			l.Activity = evidence.Computing
		}
	}
}

// isInCall reports whether the record has the rank in a call, in a loop of polls or in MPI_Finalize.
func (l *look) isInCall() bool {
	return len(l.premises.waiters) > 0 || l.Recorded && l.Stage == evidence.InFinalize
}

// requests says whose stacks are to be taken. Each comes back in l.threads, with a View or an error.
func (l *look) requests(movingToo bool) (requests []stack.Request) {
	const most = 64
	var tids []int
	switch {
	case l.ended:
	case l.Recorded && !movingToo && time.Since(l.since) < evidence.BlockedAfter:
		l.Moving = true // or a slow look would end with a rank that is still, and has no stack
	case l.isInCall() && l.Activity != evidence.Computing:
		return l.requestCalls()
	case l.Recorded && !l.reading.ThreadMultiple || l.Stage == evidence.BeforeInit:
		tids = []int{l.program}
	default:
		tids = slices.DeleteFunc(proc.Threads(l.program), l.premises.isHelper)
	}
	for _, tid := range tids[:min(len(tids), most)] {
		requests = append(requests, stack.Request{Tid: tid, Inner: true})
	}
	return requests
}

// requestCalls asks for all the stacks that a proof needs, or for the first alone if there can be no proof.
func (l *look) requestCalls() (requests []stack.Request) {
	cleaning := len(l.premises.waiters) == 0 && !l.reading.CleanedUp
	for i, w := range l.premises.calls() {
		requests = append(requests, stack.Request{Tid: l.threadOf(w), Inner: i == 0, Caller: w.Caller, Frame: w.Frame, CleanUp: cleaning})
	}
	if l.Doubt != evidence.Unchecked {
		return requests[:1]
	}
	for _, tid := range l.premises.unaccounted() {
		requests = append(requests, stack.Request{Tid: tid})
	}
	return requests
}

// needsAnotherSample reports whether a rank may have been caught at a bad moment: between two
// polls, or in code that the library only passes through, such as a profiler's signal handler.
func (l *look) needsAnotherSample() bool {
	if len(l.threads) == 0 || l.threads[0].Err != nil {
		return false
	}
	v := l.threads[0].View
	if l.Doubt == evidence.Unchecked {
		return v.InMPI && !v.Callback && l.premises.doubtOfStacks(l.threads) == evidence.Unconfirmed
	}
	return l.Doubt == evidence.Polls && !v.InMPI
}

// judgeStacks is the second step, in a survey that takes stacks. It is taken also if none could be had.
func (l *look) judgeStacks() {
	switch {
	case l.Doubt != evidence.Unchecked:
	case l.ended:
		l.Doubt = l.premises.doubtWithoutStack()
	default:
		l.Doubt = l.premises.doubtOfStacks(l.threads)
	}
	v, ok := l.view()
	if !ok && l.Recorded && l.sample.steps == l.pulse.Steps && l.sample.view.Outer != nil {
		v, ok = l.sample.view, true
	}
	if ok {
		l.apply(v)
	} else if len(l.threads) > 0 {
		l.note(l.threads[0].Err)
	}
	if waiters := l.waiting(); len(waiters) > 0 && len(l.Waits) > 0 && (!ok || !v.InMPI) {
		l.Location = cmp.Or(l.callers[waiters[0].Caller], l.Location)
	}
}

// judgeTraffic notes whether bytes may be on their way to or from the rank.
func (l *look) judgeTraffic(traffic proc.Traffic) {
	if l.ended || !l.Recorded {
		return
	}
	switch busy, complete := traffic.Of(l.program); {
	case busy:
		l.Network = evidence.NetworkBusy
	case complete:
		l.Network = evidence.NetworkIdle
	}
}

// view returns the stack of the thread that says most about the rank, and remembers it.
func (l *look) view() (v stack.View, ok bool) {
	threads := slices.DeleteFunc(slices.Clone(l.threads), func(t *stack.Thread) bool {
		return t.Err != nil || l.premises.isHelper(t.Tid)
	})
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
	l.Stack, l.Inner, l.Location = v.Outer, v.Inner, v.Location
	if v.Gap != "" {
		l.Gaps = append(l.Gaps, v.Gap)
	}
	call := cmp.Or(v.Call, "an MPI call")
	// An exception or a longjmp may have taken the thread out of the call that is on record.
	hasLeft := len(l.Waits) > 0 && v.Complete && !v.InRecordedCall && !l.premises.waiters[0].Polls
	switch {
	case l.ended:
	case !v.InMPI && hasLeft:
		l.Waits, l.Activity = nil, activityOf(l.program, l.program)
	case !v.InMPI || l.Stage == evidence.InInit:
	case v.Callback:
		if l.Activity = cmp.Or(hindrance(l.Activity), evidence.Callback); len(l.Waits) == 0 && l.Stage != evidence.InFinalize {
			l.Waits = []evidence.Wait{{Call: call, Kind: evidence.ForAll, Untracked: true}}
		}
	case len(l.Waits) > 0 && !hasLeft || l.Stage == evidence.InFinalize:
	case strings.HasPrefix(call, "MPI_Init") && call != "MPI_Initialized":
		l.Stage, l.Activity = evidence.InInit, hindrance(l.Activity)
	case call == "MPI_Finalize":
		l.Stage, l.Activity = evidence.InFinalize, hindrance(l.Activity)
	case isBrief(call) || l.Recorded && len(l.reading.Waiters) > 0 && !hasLeft: // it polls between pieces of work
	default:
		l.Waits, l.Activity = []evidence.Wait{{Call: call, Kind: evidence.ForAll, Untracked: true}}, hindrance(l.Activity)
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
		if l.page.Counters().Steps != l.pulse.Steps {
			l.Still = 0
		}
		l.Moving = l.Moving || l.Still < evidence.BlockedAfter
	} else if l.Stage != evidence.BeforeInit && l.Stage != evidence.Exited {
		l.Still = time.Since(cmp.Or(l.sample.since, time.Now()))
		l.Moving = l.Still < betweenSamples || l.sample.moves > 0 && l.Still < evidence.BlockedAfter
	}
	if l.Moving {
		l.Flows, l.Doubt = nil, ""
		for i := range l.Memberships {
			l.Memberships[i].History.Counted = false
		}
	}
}
