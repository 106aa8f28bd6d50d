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
// shows.

func (e explainer) advice() []string {
	advice := e.adviceForCause()
	lacksLine := func(g Group) bool { return g.Line == 0 && g.Module != "" }
	if e.Verdict != Running && slices.ContainsFunc(e.groups, lacksLine) {
		advice = append(advice,
			"For file names and line numbers, compile with -g and do not strip the program. That does not slow it.")
	}
	return advice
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
	}
	return "Every rank of a communicator must make the same collective calls, in the same order. " +
		"Look before these lines for an if, a loop bound or an early return that depends on the rank or on its data."
}

func (e explainer) deadlockAdvice() string {
	if e.Deadlock.NearMisses != nil {
		// A message that nearly matches is a likelier fault than the order of the calls.
		return "Make the send and the receive agree on ranks, tag and communicator."
	}
	switch e.Cause {
	case verdict.WaitForFinishedRank:
		return fmt.Sprintf("A call is missing on %s, or there is one too many on the ranks that wait. "+
			"Compare their loop bounds and conditions, and look for an early exit.", words.Ranks(e.Culprits))
	case verdict.WaitForSelf:
		return "Check the rank that the call names. " +
			"To exchange with itself, a rank needs MPI_Sendrecv or a nonblocking call."
	case verdict.CycleWithSend:
		return "Post the receive first, with MPI_Irecv, or exchange with MPI_Sendrecv."
	case verdict.CycleOfReceives:
		return "Each of these ranks receives before it sends. " +
			"Have one send first, or use MPI_Sendrecv, or MPI_Irecv with a later MPI_Wait."
	}
	return "These ranks make their calls in different orders. " +
		"Have all make them in one order, and finish an exchange of messages before the next collective."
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
	case verdict.RankWaitsForLock:
		return "Look at that line for a lock that is never released, or a thread that never ends."
	}
	return "If that work is meant to take this long, the job is only slow. " +
		"If not, look at that line for a loop that never ends. Run rankrun why again to see whether the line changes."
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

func (e explainer) unknownAdvice() []string {
	switch e.Cause {
	case verdict.RanksNotSeen:
		return []string{"Check that the hosts of those ranks are up, and not suspended or overloaded."}
	case verdict.RanksNotRecorded:
		return []string{
			"Compare the lines above: does each receive have its send, and does every rank reach the same collective?",
			"Run the job under rankrun with its recorder, which tells these apart.",
		}
	}
	return []string{
		"The recorder does not follow whom these calls wait for. Compare the lines above, and each rank's last calls.",
	}
}
