package diagnose

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds all advice. Wrong advice is worse than none, so each sentence belongs to a cause that the evidence
// shows. The comment of each function states any further conditions. Where none holds, there is no advice.

func (e explainer) advice() []string {
	if e.Verdict == Running {
		return nil
	}
	advice := append(e.adviceForCause(), e.libraryAdvice(), e.debugAdvice())
	return slices.DeleteFunc(advice, func(text string) bool { return text == "" })
}

// libraryAdvice applies if ranks differ in their collectives, and a culprit is inside a library that hides those.
func (e explainer) libraryAdvice() string {
	differ := []verdict.Cause{
		verdict.DifferentCalls, verdict.DifferentOperands, verdict.DifferentCommunicators, verdict.ShiftedCollectives,
		verdict.SkippedLibraryCall,
	}
	switch {
	case !slices.Contains(differ, e.Cause):
	case e.usesLibrary("libhdf5"):
		return "The ranks differ inside HDF5. In a file that was opened for parallel access, every rank must make " +
			"each call that creates or changes a dataset, a group or an attribute, with the same arguments."
	case e.usesLibrary("libpetsc"):
		return "The ranks differ inside PETSc. Many of its calls are collective, such as norms, assembly and " +
			"viewing, so every rank must make them, even if only one uses the result."
	}
	return ""
}

// debugAdvice applies if a compiled program's location has no line, and no rank's stack has any. One that has shows
// that the program was built with -g or is a script, and that the location lies in a library.
func (e explainer) debugAdvice() string {
	hasLine := func(f evidence.Frame) bool { return f.Line > 0 }
	showsLines := func(g Group) bool { return g.Line > 0 || slices.ContainsFunc(g.Stack, hasLine) }
	i := slices.IndexFunc(e.groups, func(g Group) bool { return g.Module != "" })
	if i < 0 || slices.ContainsFunc(e.groups, showsLines) {
		return ""
	}
	return linesAdvice(e.Ranks[e.groups[i].Ranks[0].Lo].Location)
}

// linesAdvice says how a frame that has no line can get one.
func linesAdvice(f evidence.Frame) string {
	if f.Packaged {
		return fmt.Sprintf("For file names and line numbers, install your system's debug symbols for %s.", f.Module)
	}
	return "For file names and line numbers, compile with -g and do not strip the program. That does not slow it."
}

func (e explainer) adviceForCause() []string {
	switch e.Verdict {
	case Mismatch:
		return []string{e.mismatchAdvice()}
	case Deadlock:
		return []string{e.deadlockAdvice()}
	case Straggler:
		return []string{e.stragglerAdvice()}
	case Transport:
		return e.transportAdvice()
	case Startup:
		return []string{e.startupAdvice()}
	case Unknown:
		return e.unknownAdvice()
	}
	return nil
}

func (e explainer) mismatchAdvice() string {
	switch e.Cause {
	case verdict.DifferentSizes:
		return "Give every rank the same count and type in that call. " +
			"Print the count on each rank to find where they part."
	case verdict.DifferentRoots:
		return "Give every rank the same root in that call."
	case verdict.ConcurrentCollectives:
		return "Give each thread its own communicator, made with MPI_Comm_dup before the threads start."
	case verdict.DifferentOperands:
		if m := e.Mismatch; e.LocationOf(m, m.Variants[0]) == e.LocationOf(m, m.Variants[1]) && e.Shift == nil {
			if m.Variants[0].Operator == "" {
				return "Give every rank the same datatype in that call."
			}
			return "Give every rank the same operator and datatype in that call."
		}
	}
	return sameCollectives
}

const sameCollectives = "Every rank of a communicator must make the same collective calls, in the same order. " +
	"Look before these lines for an if, a loop bound or an early return that depends on the rank or on its data."

func (e explainer) deadlockAdvice() string {
	if e.Deadlock.NearMisses != nil && e.Cause != verdict.RequestNotStarted {
		// A message that nearly matches is a likelier fault than the order of the calls.
		return "Make the send and the receive agree on ranks, tag and communicator."
	}
	if e.Repeats != nil && !e.isOneCallOnTwoCommunicators() {
		if !e.Repeats.IsLoop {
			return sameCollectives
		}
		return "Look at what ends the loop around that call, and at any condition that skips it. The call must be " +
			"made equally often on every rank, so neither can depend on a rank's own data or clock."
	}
	switch e.Cause {
	case verdict.ShiftedCollectives, verdict.SkippedLibraryCall:
		return sameCollectives
	case verdict.DifferentCommunicators:
		return e.communicatorsAdvice()
	case verdict.RequestNotStarted:
		return "Call MPI_Start or MPI_Startall for that request. Waiting for it does not start it."
	case verdict.WildcardTookMessage:
		return "A receive from MPI_ANY_SOURCE takes whichever message comes first. " +
			"Name the source in it, or give the two kinds of message different tags."
	case verdict.WindowLockHeld:
		return fmt.Sprintf("Unlock the window on rank %d before its %s.", e.Deadlock.Lock.Holder, e.groups[0].Call)
	case verdict.WaitForFinishedRank:
		return fmt.Sprintf("A call is missing on %s, or there is one too many on the ranks that wait. "+
			"Compare their loop bounds and conditions, and look for an early exit.", words.Ranks(e.Culprits))
	case verdict.WaitForSelf:
		return "Check the rank that the call names. " +
			"To exchange with itself, a rank needs MPI_Sendrecv or a nonblocking call."
	case verdict.CycleWithSend:
		return e.sendAdvice()
	case verdict.CycleOfReceives:
		return e.receivesAdvice()
	}
	return e.mixedAdvice()
}

// mixedAdvice applies only if the cycle has both a rank that waits for a message and one that is in a collective.
func (e explainer) mixedAdvice() string {
	var hasMessage, hasCollective bool
	for _, n := range e.Deadlock.Cycle {
		if op, _, ok := e.AwaitedOp(n); ok {
			hasCollective = hasCollective || op.Kind.IsCollective()
			hasMessage = hasMessage || !op.Kind.IsCollective()
		}
	}
	if !hasMessage || !hasCollective {
		return ""
	}
	return "Some ranks still wait for a message, while others have gone on to a collective. Either they make their " +
		"calls in different orders, or a send is missing. Compare the conditions before these lines."
}

// isOneCallOnTwoCommunicators takes two groups at the same call and location for one call with a wrong argument.
func (e explainer) isOneCallOnTwoCommunicators() bool {
	if e.Cause != verdict.DifferentCommunicators {
		return false
	}
	a, b := e.Deadlock.WaitersByComm[0], e.Deadlock.WaitersByComm[1]
	first, second := e.Ranks[a.Ranks[0].Lo], e.Ranks[b.Ranks[0].Lo]
	return a.Op.Call == b.Op.Call && first.Location.Line > 0 && slices.Equal(first.Stack, second.Stack)
}

func (e explainer) communicatorsAdvice() string {
	if e.isOneCallOnTwoCommunicators() {
		return "Pass the same communicator to that call on every rank, or take the communicators in the same order. " +
			"A duplicate is another communicator."
	}
	return sameCollectives
}

// sendAdvice applies only if the sender has no receive posted. One that has does what the advice says already.
func (e explainer) sendAdvice() string {
	isReceive := func(op evidence.Op) bool { return op.Kind == evidence.Receive }
	if slices.ContainsFunc(e.Ranks[e.Deadlock.Sender].Posted, isReceive) {
		return ""
	}
	return "Post the receive first, with MPI_Irecv, or exchange with MPI_Sendrecv."
}

// receivesAdvice applies only if every rank of the cycle is in a blocking receive or probe.
func (e explainer) receivesAdvice() string {
	for _, n := range e.Deadlock.Cycle {
		if op, _, _ := e.AwaitedOp(n); op.Call != e.Ranks[n].Waits[0].Call || strings.Contains(op.Call, "Sendrecv") {
			return ""
		}
	}
	return "Each of these ranks receives before it sends. " +
		"Have one send first, or use MPI_Sendrecv, or MPI_Irecv with a later MPI_Wait."
}

func (e explainer) stragglerAdvice() string {
	n := e.Culprits[0].Lo
	host := e.Hosts[e.Ranks[n].Host]
	switch e.Cause {
	case verdict.RankStopped:
		return fmt.Sprintf("Resume rank %d. On %s, run: kill -CONT %s", n, host.Name, pidOf(host, n))
	case verdict.RankInDebugger:
		return fmt.Sprintf("Continue or quit the debugger that is attached to rank %d, on %s.", n, host.Name)
	case verdict.RankReadsStdin:
		return "It waits for input. Type it, or give the job a file: rankrun ... <input"
	case verdict.RankWritesStdout:
		return "Nothing reads the job's output. Look for a pager, a paused terminal (Ctrl-Q resumes it) or a full disk."
	case verdict.RankWaitsForIO:
		return fmt.Sprintf("Check the file system or device that it uses, on %s. "+
			"If a large file is being read or written, the job is only slow.", host.Name)
	case verdict.RankWaitsForFileLock:
		return e.fileLockAdvice(e.Ranks[n])
	case verdict.RankWaitsForChild:
		return fmt.Sprintf("Look at what that child process does, on %s. If it is meant to take this long, "+
			"the job is only slow.", host.Name)
	case verdict.RankWaitsForPipe:
		return "A pipe makes a process wait until another uses its other end. Check that the other one is running."
	case verdict.RankWaitsForSocket:
		return "Check the program at the other end of that connection, and the network on the way to it."
	case verdict.RankSleeps:
		return "If it is meant to sleep this long, the job is only slow. If it sleeps in a loop, look at what " +
			"that loop waits for."
	case verdict.RankWaitsForGPU:
		return gpuAdvice
	case verdict.RankWaitsInOtherLibrary:
		return ""
	case verdict.RankWaitsForLock:
		return "Look at that line for a lock that is never released, or a thread that never ends."
	}
	return "If that work is meant to take this long, the job is only slow. " +
		"If not, look at that line for a loop that never ends. Run rankrun why again to see whether the line changes."
}

const gpuAdvice = "If the work on the GPU is meant to take this long, the job is only slow. " +
	"If not, look at the kernels that were started before that line, and at the state of the GPU."

// fileLockAdvice blames the program only if the holder is a rank that waits in MPI.
func (e explainer) fileLockAdvice(rank verdict.Rank) string {
	if holder, isRank := e.RankOfPid(rank.Host, rank.Resource.Holder); isRank && e.Ranks[holder].IsWaiting() {
		return fmt.Sprintf("Release the lock on rank %d before it waits for other ranks.", holder)
	}
	return "The job goes on when that lock is released. Look for another job or rank that uses the same file."
}

// pidOf returns the process id of rank n on its host, or a placeholder if the evidence lacks it.
func pidOf(h evidence.Host, n int) string {
	i := h.Ranks.Intersect(idset.Range(0, n)).Len() - 1
	if i < 0 || i >= len(h.Pids) {
		return "PID"
	}
	return strconv.Itoa(h.Pids[i])
}

func (e explainer) transportAdvice() (advice []string) {
	if e.Cause == verdict.FinalizeHangs {
		if strings.Contains(e.libraries(), "MPICH") {
			advice = append(advice, "MPICH before 4.2 can hang there when UCX uses TCP. Use a newer one.")
		}
		return append(advice, "The program's work is done, so it is most likely safe to end the job. "+
			"Check first that its output files are whole.")
	}
	if len(e.Hosts) > 1 {
		hosts := hostsOf(e.Snapshot, e.Culprits)
		if len(hosts) < len(e.Hosts) {
			// The message that has not arrived may be from a rank on another host, which has gone on since.
			hosts = append(hosts, "the job's other hosts")
		}
		advice = append(advice, fmt.Sprintf(
			"Check the network between %s: firewalls, an interface that is down, different MTUs.", words.List(hosts)))
	}
	if c := e.Transport.Collective; c != nil && c.HasRanksAhead() {
		advice = append(advice, "If the network is sound, keep ranks from running ahead, with no rebuild: "+
			"rankrun --sync-collectives 1 ...")
	}
	return append(advice,
		"Try another version of the MPI library, or another of its transports. Give its maintainers this report.")
}

func (e explainer) startupAdvice() string {
	if e.Cause == verdict.InitHangs {
		return "A large or oversubscribed job may only be slow to start. " +
			"Otherwise suspect the network between the hosts, or the MPI library's set-up."
	}
	return fmt.Sprintf("Look at what %s before MPI_Init, in the program or in a script around it. "+
		"A slow file system can also hold up the loading of a program.", ranksAndVerb(e.Culprits, "does", "do"))
}

// outsideAdvice applies if ranks wait for each other at different places, or else if all wait for GPUs, or for files.
func (e explainer) outsideAdvice() string {
	all := func(test func(verdict.Rank) bool) bool {
		return !e.Any(func(rank verdict.Rank) bool { return rank.Standstill != "" && !test(rank) })
	}
	switch {
	case e.Cause == verdict.StuckInOtherLibrary && len(e.groups) > 1:
		return "The ranks are at different places. Look before these lines for an if, a loop bound or an early " +
			"return that makes some ranks skip a call which the others make."
	case e.Cause == verdict.StuckInOtherLibrary && all(isInTorch):
		return outOfStepAdvice
	case all(func(r verdict.Rank) bool { return r.Activity == evidence.OnGPU || r.Activity == evidence.OnGPUWithNCCL }):
		return gpuAdvice
	case all(func(r verdict.Rank) bool { return r.Resource.Kind == evidence.File }):
		return "Check the file system that holds those files."
	}
	return ""
}

func (e explainer) unknownAdvice() []string {
	switch e.Cause {
	case verdict.RanksNotSeen:
		return []string{"Check that the hosts of those ranks are up, and not suspended or overloaded."}
	case verdict.StuckInOwnCall:
		return []string{"Check that call's buffer, count and displacement: a library may retry a bad copy for ever."}
	case verdict.StuckInOtherLibrary, verdict.NoRankWorks:
		return []string{e.outsideAdvice()}
	case verdict.RanksNotRecorded:
		return []string{
			"Compare the lines above: does each receive have its send, and does every rank reach the same collective?",
			"Run the job under rankrun with its recorder, which tells these apart.",
		}
	}
	return []string{
		"rankrun cannot see which ranks these calls wait for. Compare the lines above, and each rank's last calls.",
	}
}
