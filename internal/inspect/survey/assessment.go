package survey

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file decides what a rank's record, its threads' states and their stacks mean together. It reads no file and no
// clock: rank.go and stacks.go gather the inputs. The methods are in the order in which a survey uses them.

// An assessment is the evidence about one rank while a survey judges it.
type assessment struct {
	evidence.Rank // the result

	ended    bool
	reading  record.Reading
	premises premises
}

// isSelfReported reports whether the rank is one of the Go package, which describes its own state.
func (a *assessment) isSelfReported() bool { return a.Recorded && a.reading.SelfReported }

// isInCall reports whether the record has the rank in a call, in a loop of polls or in MPI_Finalize.
func (a *assessment) isInCall() bool {
	return len(a.premises.waiters) > 0 || a.Recorded && a.Stage == evidence.InFinalize
}

// waiters returns the threads that are in a call. It includes those that poll only if the rank has lately been seen
// to do little else, which was sincePolling ago.
func (a *assessment) waiters(sincePolling time.Duration) []record.Waiter {
	const lately = 10 * time.Second
	if !a.Recorded || a.Stage == evidence.Exited {
		return nil
	}
	computesToo := func(w record.Waiter) bool { return w.Polls && sincePolling > lately }
	return slices.DeleteFunc(slices.Clone(a.reading.Waiters), computesToo)
}

// judgeSelfReport takes over what a rank of the Go package has reported. main is what /proc shows of its first thread.
// hadChance says that it has gone on polling, and has found nothing.
func (a *assessment) judgeSelfReport(main evidence.Activity, hadChance bool) {
	if a.Stage == evidence.Exited {
		return
	}
	report := a.reading
	for _, w := range report.Waiters {
		a.Waits = append(a.Waits, w.Wait)
	}
	switch {
	case report.Polling:
		a.Doubt = evidence.Polls
	case !report.OnlyMPI:
		a.Doubt = evidence.Goroutines
	case !hadChance:
		a.Doubt = evidence.Starved
	}
	a.Stack = report.Stack
	if len(report.Stack) > 0 {
		a.Location = report.Stack[len(report.Stack)-1]
	}
	if len(a.Waits) > 0 {
		a.Stack = append(a.Stack, evidence.Frame{Function: a.Waits[0].Call})
	} else if a.Stage == evidence.Running {
		a.Activity = cmp.Or(report.Activity, evidence.Computing)
	}
	if !a.ended && (main == evidence.Stopped || main == evidence.Debugged) {
		a.Activity = main
	}
}

// threadStates is what /proc shows of a living rank's threads.
type threadStates struct {
	activity    evidence.Activity // of the first thread that is in a call, or else of the process's first thread
	anotherRuns bool              // a further thread of the program's is running, and could move the rank on
}

// judgeThreads fills in the rank's waits, its activity and its doubt, from its premises and its threads' states.
func (a *assessment) judgeThreads(states threadStates) {
	for _, w := range a.premises.waiters {
		a.Waits = append(a.Waits, w.Wait)
	}
	if a.isInCall() {
		a.Doubt = a.premises.doubtOfRecord()
	}
	switch {
	case a.ended:
		if a.Stage == evidence.Running && len(a.Waits) == 0 {
			a.Activity = evidence.Busy
		}
	case a.isInCall():
		a.Activity = obstacleInMPI(states.activity)
		if states.activity == evidence.InIO && a.premises.calls()[0].FileIO {
			a.Activity = evidence.InIO
		}
		if a.Activity == "" && states.anotherRuns {
			a.Activity = evidence.Computing
			a.Waits = nil
		}
	case states.activity == evidence.OnLock && states.anotherRuns:
		a.Activity = evidence.Computing // The first thread only waits for those that do the work.
	default:
		a.Activity = states.activity
	}
}

// needsAnotherSample reports whether the rank may have been caught at a bad moment: between two polls, or in code that
// the library only passes through, such as a profiler's signal handler.
func (a *assessment) needsAnotherSample(stacks []*stack.Thread) bool {
	if len(stacks) == 0 || stacks[0].Err != nil {
		return false
	}
	v := stacks[0].View
	if a.Doubt == evidence.Unchecked {
		return v.InMPI && !v.Callback && a.premises.doubtOfStacks(stacks) == evidence.Unconfirmed
	}
	return a.Doubt == evidence.Polls && !v.InMPI
}

// confirmByStacks replaces the doubt Unchecked by what the stacks show, which may be no doubt. Any other doubt stays.
func (a *assessment) confirmByStacks(stacks []*stack.Thread) {
	if a.Doubt != evidence.Unchecked {
		return
	}
	if a.ended {
		a.Doubt = a.premises.doubtWithoutStack()
	} else {
		a.Doubt = a.premises.doubtOfStacks(stacks)
	}
}

// chooseThread returns the thread that says most about the rank, or false if none of the program's has a stack.
//
// With a record, that is a thread that computes, and running lists the threads that run. Without a record, it is a
// thread in a named MPI call, which the library's own threads never are. Failing that it is the first thread, unless
// that only waits for others: then it is one of those that is in the program's code.
func (a *assessment) chooseThread(stacks []*stack.Thread, running []int) (*stack.Thread, bool) {
	usable := slices.DeleteFunc(slices.Clone(stacks), func(t *stack.Thread) bool {
		return t.Err != nil || a.premises.isInitThread(t.Tid)
	})
	if len(usable) == 0 {
		return nil, false
	}
	if first := usable[0]; first.View.OtherWait.Activity != "" && len(a.premises.waiters) == 0 {
		return first, true // The library's own threads may well be running.
	}
	worksForProgram := func(t *stack.Thread) bool {
		return !t.View.IdleWorker && !t.View.AwaitsThreads && t.View.Location != evidence.Frame{}
	}
	best := slices.IndexFunc(usable, func(t *stack.Thread) bool {
		if a.Recorded {
			return !t.View.InMPI && slices.Contains(running, t.Tid) && worksForProgram(t)
		}
		return t.View.InMPI && t.View.Call != ""
	})
	if best < 0 && usable[0].View.AwaitsThreads {
		best = slices.IndexFunc(usable, worksForProgram)
	}
	return usable[max(0, best)], true
}

// applyView adds what a stack shows. Where the stack contradicts the record, the stack wins. main is the activity of
// the stack's thread, and is used only if the stack is outside MPI.
func (a *assessment) applyView(v stack.View, main evidence.Activity) {
	a.Stack = v.Outer
	a.Inner = v.Inner
	a.Location = v.Location
	a.Source = v.Source
	if v.Gap != "" {
		a.Gaps = append(a.Gaps, v.Gap)
	}
	// An exception or a longjmp may have taken the thread out of the call that is on record.
	hasLeftCall := len(a.Waits) > 0 && v.Complete && !v.InRecordedCall && !a.premises.waiters[0].Polls
	switch {
	case a.ended:
	case v.InMPI && a.Stage != evidence.InInit:
		a.applyCall(v, hasLeftCall)
	case !v.InMPI && hasLeftCall:
		a.Waits = nil
		a.Activity = main
	}
}

// applyCall is the part of applyView for a stack that is inside MPI. The call's name comes from the stack, and may be
// one that the recorder does not wrap, so there is no role to go by.
func (a *assessment) applyCall(v stack.View, hasLeftCall bool) {
	call := cmp.Or(v.Call, "an MPI call")
	untracked := []evidence.Wait{{Call: call, Kind: evidence.ForAll, Untracked: true}}
	recordHolds := len(a.Waits) > 0 && !hasLeftCall || a.Stage == evidence.InFinalize
	switch {
	case v.Callback:
		a.Activity = cmp.Or(obstacleInMPI(a.Activity), evidence.Callback)
		if len(a.Waits) == 0 && a.Stage != evidence.InFinalize {
			a.Waits = untracked
		}
		return
	case recordHolds:
		return
	case strings.HasPrefix(call, "MPI_Init") && call != "MPI_Initialized":
		a.Stage = evidence.InInit
	case call == "MPI_Finalize":
		a.Stage = evidence.InFinalize
	case isLocalCall(call):
		return
	case a.Recorded && len(a.reading.Waiters) > 0 && !hasLeftCall:
		return // The rank was caught in one of the polls between its pieces of work, and does not wait.
	default:
		a.Waits = untracked
	}
	a.Activity = obstacleInMPI(a.Activity)
}

// applyOtherWait replaces what /proc shows of a rank that is in a call of another library, since spinning, sleeping and
// taking locks are only how that library waits.
func (a *assessment) applyOtherWait(wait stack.OtherWait) {
	if wait.Activity != "" && len(a.Waits) == 0 && obstacleInMPI(a.Activity) == "" {
		a.Activity = wait.Activity
		a.Resource = evidence.Resource{Kind: evidence.LibraryCall, Name: wait.Call}
	}
}

// isLocalCall reports whether a call waits for no other rank, so that a rank in it is only passing through.
func isLocalCall(call string) bool {
	switch call {
	case "MPI_Wtime", "MPI_Comm_rank", "MPI_Comm_size", "MPI_Pack", "MPI_Unpack", "MPI_Reduce_local", "MPI_Initialized":
		return true
	}
	return strings.HasPrefix(call, "MPI_Type_")
}

// noteStackError adds a gap for a stack that could not be taken, unless the reason is that the process has ended.
func (a *assessment) noteStackError(err error) {
	if err != nil && !errors.Is(err, stack.ErrGone) {
		a.Gaps = append(a.Gaps, "no stack could be taken: "+err.Error())
	}
}

// isPastStart reports whether the rank has come as far as MPI_Init and has not exited, and so could have a record.
func (a *assessment) isPastStart() bool {
	return a.Stage != evidence.BeforeInit && a.Stage != evidence.Exited
}

// judgeMotion is the last step, and decides whether the rank has stood still. still is the time since its last progress
// on record. A rank with no record is judged by its samples instead: it moves if it has hardly been watched, or if it
// has been seen to move lately. A rank that moves is in no doubt, and its counts of messages are of no use.
func (a *assessment) judgeMotion(still time.Duration, last sample, now time.Time) {
	a.Still = still
	if a.Recorded {
		a.Moving = a.Moving || a.Still < evidence.BlockedAfter
	} else if a.isPastStart() {
		a.Still = last.stillFor(now)
		a.Moving = a.Still < minSampleSpan || last.moves > 0 && a.Still < evidence.BlockedAfter
	}
	if a.Moving {
		a.Doubt = ""
		a.dropMessageCounts()
	}
}

// dropMessageCounts leaves out the rank's flows, and marks its communicators so that no proof relies on them.
func (a *assessment) dropMessageCounts() {
	a.Flows = nil
	for i := range a.Memberships {
		a.Memberships[i].History.Counted = false
	}
}
