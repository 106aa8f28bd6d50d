package verdict

import (
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds the Result, and the verdicts and causes that it can have.

// A Verdict is what is wrong with a job. Its values appear in JSON reports.
type Verdict string

// The verdicts, each with the ranks that are its culprits.
const (
	Running   Verdict = "running"   // none
	Mismatch  Verdict = "mismatch"  // the ranks that made a different collective call from most
	Deadlock  Verdict = "deadlock"  // the ranks that wait for each other, or else the finished ones that are waited for
	Straggler Verdict = "straggler" // the ranks that are waited for and do something else, and those that are stopped
	Transport Verdict = "transport" // the ranks whose calls match and still do not end
	Startup   Verdict = "startup"   // the ranks that have not called MPI_Init, if any
	Unknown   Verdict = "unknown"   // the ranks that are not where most are, if any
)

// A Cause narrows a Verdict down far enough to give advice.
type Cause int

// The causes, grouped by their verdict.
const (
	// Running
	NoRanksYet Cause = iota + 1
	NoRankInitialized
	MakingProgress
	Transferring // a call lasts long, but data still arrive
	NoRankWaits
	NotWatchedYet // ranks are in waits outside MPI, and it is not yet known whether they stay in them

	// Mismatch
	DifferentCalls
	DifferentRoots
	DifferentSizes
	DifferentOperands     // the operator of a reduction, or its kind of numbers
	ConcurrentCollectives // threads of one rank are in collectives on one communicator

	// Deadlock
	WaitForFinishedRank
	WaitForSelf
	CycleWithSend
	CycleOfReceives
	CycleWithCollective
	DifferentCommunicators // all wait in collectives, but not on the same communicator
	ShiftedCollectives     // some ranks have made an extra collective, which was matched with the others' next one
	SkippedLibraryCall     // ranks wait for messages within a library's collective call, which others are not in
	RequestNotStarted
	WildcardTookMessage
	WindowLockHeld

	// Straggler, by what the lowest of the culprits does
	RankStopped
	RankInDebugger
	RankReadsStdin
	RankWritesStdout
	RankWaitsForIO
	RankWaitsForLock
	RankWaitsForFileLock
	RankWaitsForChild
	RankWaitsForPipe
	RankWaitsForSocket
	RankWaitsForGPU
	RankWaitsInOtherLibrary
	RankSleeps
	RankWorks

	// Transport
	MatchedCallsHang
	FinalizeHangs

	// Startup
	InitHangs
	InitNotCalled

	// Unknown
	RanksNotSeen
	RanksNotRecorded
	PeersNotRecorded
	StuckInOtherLibrary // such as gloo or NCCL
	NoRankWorks         // all stay in waits for a GPU, a lock or I/O
	StuckInOwnCall      // others wait for a rank that is in a call which needs no other rank

	// Any verdict but Running
	UncaughtException
)

// A Result is a verdict and the facts behind it.
type Result struct {
	*World

	Verdict  Verdict
	Cause    Cause
	Culprits idset.Set

	Proven   bool          // the blocked ranks can never advance
	Provable bool          // it is proven, or will be if the stacks that have not been taken agree
	Doubt    *Doubt        // why a Deadlock or a Mismatch is not proven; otherwise nil
	TooSoon  bool          // ranks wait, but have not been watched for long enough to tell why
	Still    time.Duration // how long no rank has made progress

	// The details of a verdict. Each is set only with the verdict that it is named after. Mismatch is nil with the
	// cause ConcurrentCollectives.
	Mismatch  *CollectiveMismatch
	Deadlock  *DeadlockDetails
	Transport *TransportDetails
	Unknown   *UnknownDetails

	// These may come with a Deadlock or a Mismatch.
	Shift   *Shift
	Repeats *Repeats

	// OtherMismatches are those that the verdict is not about, in the order of their communicators' ids.
	OtherMismatches []*CollectiveMismatch

	Skipped []*SkippedCollective

	// Spawned are the results for the worlds that the job has spawned. If one of them is Blamed, its verdict is the
	// job's.
	Spawned []*Result
	Blamed  *Result

	waits *waits
	stuck []bool // by node of the wait graph; nil unless a set of stuck ranks has been found
}

// AwaitedBy returns the ranks that some ranks are known to wait for. For a stuck rank it gives only those that are
// stuck too. For a rank that is held by a mismatch it gives none, since any member's next call might fit.
func (r *Result) AwaitedBy(ranks idset.Set) idset.Set {
	var awaited idset.Builder
	visited := make([]bool, r.waits.graph.size())
	for n := range ranks.All() {
		if r.waits.heldBy[int32(n)] != nil {
			continue
		}
		isStuck := r.stuck != nil && r.stuck[n]
		// The search passes through the nodes that stand for sets of ranks, and ends at each rank.
		r.waits.graph.out.flood(int32(n), visited, func(e edge) bool {
			if e.use&blames == 0 || isStuck && !r.stuck[e.to] {
				return false
			}
			if r.isRank(e.to) {
				awaited.Add(int(e.to))
				return false
			}
			return true
		})
		visited[n] = false // another of the ranks may wait for this one
	}
	return awaited.Set()
}

// AwaitedOp returns the operation that best shows what rank n waits for, and its peer or root. That is a send or
// receive that has no partner, or else the first operation of its first wait.
func (r *Result) AwaitedOp(n int) (op evidence.Op, peer int32, ok bool) {
	rank := r.Ranks[n]
	if len(rank.Waits) == 0 || len(rank.Waits[0].Ops) == 0 {
		return evidence.Op{}, 0, false
	}
	i := int(r.waits.unmatched[n])
	if i == none {
		i = rank.Waits[0].Ops[0]
	}
	return rank.Posted[i], rank.peer(i), true
}
