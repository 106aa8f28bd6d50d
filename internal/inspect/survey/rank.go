package survey

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file reads one rank's page and its entries in /proc, and hands them to its assessment.

// A surveyedRank is one rank's part in a survey.
type surveyedRank struct {
	assessment
	name    jobinfo.Proc
	watched watchedRank // a copy, so that the Watch's lock is not held while files are read
	program int         // the pid of its MPI program, which may be a descendant of the process that was started

	beforeSignal   bool             // the survey is about the time before a signal
	isRecalled     bool             // watched is the rank's earlier state
	earlierCallers []evidence.Frame // its stack of that time, if it was blocked outside MPI

	stacks         []*stack.Thread           // those that were last taken, in the order of their requests
	callers        map[uint64]evidence.Frame // the user's frames, if any, at the addresses that its calls return to
	hasStackOfWait bool                      // this survey has seen whether it is in another library
	trimmed        bool                      // its open requests were too many to keep
}

func newSurveyedRank(name jobinfo.Proc, watched watchedRank) *surveyedRank {
	r := &surveyedRank{name: name, watched: watched}
	r.Number = name.Rank
	r.ended = watched.ended
	return r
}

// readPage takes the rank's stage and its open operations from its page. Without a page of use, the stage is that which
// wire-up has seen.
func (r *surveyedRank) readPage(scope evidence.Scope) {
	page := r.watched.page
	if page != nil {
		r.reading = page.Read(r.watched.counters, scope, keepAddress)
		// A page of another size is that of some other program which a wrapper script has run, such as a singleton.
		isOfThisWorld := r.reading.Size == r.watched.worldSize || r.reading.Stage == evidence.InInit
		r.Recorded = r.reading.Stop == record.NotStopped && isOfThisWorld
	}
	// A wrapper script may go on after the page's program has ended, and what it then runs is looked at instead.
	if r.Recorded && (r.watched.killed || proc.Alive(page.Pid)) {
		r.program = page.Pid
	} else if !r.ended {
		r.program = ProgramOf(r.watched.pid)
	}
	r.Stage = stageOfWireUp(r.watched.stage)
	if r.Recorded {
		r.Stage = r.reading.Stage
		r.Posted = r.reading.Posted
		r.Peers = r.reading.Peers
		r.Recent = r.reading.Recent
		r.Unstarted = r.reading.Unstarted
		r.Locks = r.reading.Locks
	}
	// A rank that was killed keeps the state on its page, which says what it was doing at the time.
	if !r.ended {
		r.Pid = r.program
	} else if !r.watched.killed || !r.Recorded {
		r.Stage = evidence.Exited
	}
}

func stageOfWireUp(stage jobinfo.Stage) evidence.Stage {
	switch stage {
	case jobinfo.InMPI:
		return evidence.Running
	case jobinfo.Finalized:
		return evidence.Finalized
	}
	return evidence.BeforeInit
}

func (r *surveyedRank) currentWaiters() []record.Waiter {
	return r.waiters(time.Since(r.watched.stall.lastPolling))
}

// judgeRecord is the first step of the judging. It goes by the page and by /proc, before any stack is taken.
func (r *surveyedRank) judgeRecord() {
	if r.isSelfReported() {
		r.judgeSelfReport(activityOf(r.program, r.program), r.watched.stall.isBlocked())
		return
	}
	r.premises = premises{reading: r.reading, waiters: r.currentWaiters(), hadChance: r.watched.stall.isBlocked()}
	var states threadStates
	if !r.ended {
		r.premises.threads = proc.Threads(r.program)
		r.premises.catchesAlarm = proc.Catches(r.program, syscall.SIGALRM)
		r.premises.othersSleep = r.premises.hadChance && allAwaitWakeUp(r.program, r.premises.programThreads())
		states = r.readThreadStates()
	}
	r.judgeThreads(states)
}

// readThreadStates reads only the threads that can matter, since a rank may have hundreds.
func (r *surveyedRank) readThreadStates() (states threadStates) {
	var others []int
	if r.isInCall() {
		states.activity = activityOf(r.program, r.watched.threadOf(r.premises.calls()[0]))
		others = r.premises.otherThreads()
	} else {
		states.activity = activityOf(r.program, r.program)
		if states.activity == evidence.OnLock {
			others = r.premises.threads
		}
	}
	states.anotherRuns = slices.ContainsFunc(others, r.runsProgram)
	return states
}

// runsProgram reports whether a thread is running, and is not taken to be the library's.
func (r *surveyedRank) runsProgram(tid int) bool {
	return !r.premises.isInitThread(tid) && proc.TaskOf(r.program, tid).State == 'R'
}

// conclude is the last step. It reads the page's counters again, because evidence that was gathered over a stretch of
// time agrees with itself only if the rank has not moved in all that time.
func (r *surveyedRank) conclude() {
	now := time.Now()
	still := now.Sub(r.watched.lastProgress)
	if r.Recorded && r.watched.page.Counters().Steps != r.watched.counters.Steps {
		still = 0
	}
	if r.Receiving {
		still = 0
	}
	r.applyEarlierState()
	r.fillInCallSites()
	r.judgeMotion(still, r.watched.sample, now)
	r.concludeStandstill(now)
}

// ProgramOf returns the MPI program of a rank that may have been started through wrapper scripts. That is the nearest
// process at or below pid that has an MPI library loaded, or else a library such as gloo, or else the last descendant
// found.
func ProgramOf(pid int) int {
	const maxProcesses = 64
	pids, withOtherLibrary := []int{pid}, 0
	for i := 0; i < len(pids) && i < maxProcesses; i++ {
		children := proc.Children(pids[i])
		if len(pids) == 1 && len(children) == 0 {
			return pid
		}
		code := stack.ReadMap(pids[i])
		if code.MPILibrary() != "" {
			return pids[i]
		}
		if withOtherLibrary == 0 && code.MayWaitElsewhere() {
			withOtherLibrary = pids[i]
		}
		pids = append(pids, children...)
	}
	return cmp.Or(withOtherLibrary, pids[len(pids)-1])
}

// LibraryOf returns the MPI library that a rank has loaded, or "".
func LibraryOf(pid int) string { return stack.ReadMap(ProgramOf(pid)).MPILibrary() }
