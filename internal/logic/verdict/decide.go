package verdict

import (
	"cmp"
	"slices"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds the order of the rules that choose a verdict, and the shorter of those rules.

// Decide returns the verdict on a snapshot, which must have passed its Check.
func Decide(snapshot *evidence.Snapshot) *Result {
	world := NewWorld(snapshot)
	world.findMismatches()
	r := &Result{World: world, Still: world.minStill(), waits: findWaits(world)}

	// A rule that fits sets the verdict and returns true. One that does not leaves the result as it was.
	// Proofs come first, because part of a job can be deadlocked while the rest moves.
	rules := []func() bool{
		r.tryProof,
		r.tryProofWithoutStacks,
		r.tryProgress,
		r.tryConcurrentCollectives,
		r.tryMismatch,
		r.tryStuckDespiteDoubt,
		r.tryWindowLock,
		r.tryStartup,
		r.tryOtherLibrary,
		r.tryStragglers,
		r.tryTransport,
		r.tryMismatchBeforeFailure,
		r.tryUnknown,
		r.tryNoRankWorks,
	}
	if !applyFirst(rules) {
		r.TooSoon = r.mayTurnOutStuckOutsideMPI()
		r.setRunning()
	}

	if (r.Verdict == Deadlock || r.Verdict == Mismatch) && !r.Proven {
		r.Doubt = cmp.Or(r.Doubt, r.findDoubt())
		r.TooSoon = r.Doubt.mayPass(r.Still)
	}
	for _, c := range world.sortedComms() {
		if m := cmp.Or(c.mismatch, c.operandMismatch); m != nil && (r.Mismatch == nil || r.Mismatch.Comm != c) {
			r.OtherMismatches = append(r.OtherMismatches, m)
		} else if skipped := world.findSkipped(c); skipped != nil {
			r.Skipped = append(r.Skipped, skipped)
		}
	}
	if raised := r.Where(Rank.HasRaised); raised != nil && r.Verdict != Running {
		r.Cause, r.Culprits = UncaughtException, raised
	}
	r.decideSpawned()
	return r
}

func applyFirst(rules []func() bool) bool {
	for _, rule := range rules {
		if rule() {
			return true
		}
	}
	return false
}

// tryProof fits if ranks are stuck even when every rank that is in doubt goes on.
func (r *Result) tryProof() bool {
	r.Proven = r.tryStuck(r.isInDoubt)
	r.Provable = r.Proven
	return r.Proven
}

// tryProofWithoutStacks fits if there would be a proof, but for ranks whose stacks have not been taken.
func (r *Result) tryProofWithoutStacks() bool {
	if !r.Any(Rank.lacksStack) {
		return false
	}
	r.Provable = r.tryStuck(func(n int32) bool { return r.isInDoubt(n) && !r.Ranks[n].lacksStack() })
	return r.Provable
}

// tryStuckDespiteDoubt fits if ranks are stuck when all doubts are set aside.
func (r *Result) tryStuckDespiteDoubt() bool {
	return r.tryStuck(func(int32) bool { return false })
}

// tryProgress fits if any rank has moved lately.
func (r *Result) tryProgress() bool {
	if !r.Any(Rank.isMoving) {
		return false
	}
	r.TooSoon = r.Any(Rank.IsWaiting) && !r.Any(Rank.isReceiving)
	r.setRunning()
	return true
}

func (r *Result) setRunning() {
	hasInitialized := func(rank Rank) bool { return rank.Stage != evidence.BeforeInit && rank.Stage != evidence.Exited }
	r.Verdict = Running
	switch {
	case len(r.Ranks) == 0:
		r.Cause = NoRanksYet
	case r.Any(Rank.isReceiving):
		r.Cause = Transferring
	case r.Any(Rank.hasJustBegunToWait) && r.TooSoon:
		r.Cause = NotWatchedYet
	case r.Any(Rank.isMoving) || r.TooSoon:
		r.Cause = MakingProgress
	case !r.Any(hasInitialized):
		r.Cause = NoRankInitialized
	default:
		r.Cause = NoRankWaits
	}
}

// tryMismatch fits if ranks are held at a mismatch, although a rank that is still to come might free them.
func (r *Result) tryMismatch() bool {
	for n, rank := range r.Ranks {
		m := r.waits.heldBy[int32(n)]
		if m != nil && (r.waits.state[n] == matched || rank.IsAt(m)) {
			r.setMismatch(m)
			return true
		}
	}
	return false
}

func (r *Result) setMismatch(m *CollectiveMismatch) {
	if !m.OffRecord {
		m = cmp.Or(m.Comm.operandMismatchBefore(m.Number), m)
	}
	r.Verdict = Mismatch
	r.Cause = m.cause()
	r.Culprits = m.minority()
	r.Mismatch = m
	r.Shift = m.Comm.findShift()
	// Calls of other sizes at other places are other calls. A root, though, often has a line of its own.
	if r.Cause == DifferentSizes && m.Variants[0].Root == evidence.Nobody && r.differInLocation(m) {
		r.Cause = DifferentCalls
	}
}

// tryMismatchBeforeFailure fits if ranks wait on a communicator whose members differed, before a collective failed
// there and spoilt their counts. The mismatch has then most likely caused that failure.
func (r *Result) tryMismatchBeforeFailure() bool {
	_, c := r.firstCollective(r.nodesWhere(func(_ int32, rank Rank) bool { return rank.IsWaiting() }))
	if c == nil || c.inconsistent || !c.miscounted || r.Any(Rank.isUnseen) {
		return false
	}
	for _, number := range c.startsOfRuns() {
		isSpoilt := func(history *evidence.Members) bool { return history.Miscounted && history.FailedAt < number }
		if slices.ContainsFunc(c.histories, isSpoilt) {
			break
		}
		if m := c.compareCalls(number); m != nil {
			r.setMismatch(m)
			return true
		}
	}
	return false
}

// tryConcurrentCollectives fits if threads of one rank are in blocking collectives on one communicator. MPI forbids
// that, because nothing says in which order the library takes them.
func (r *Result) tryConcurrentCollectives() bool {
	culprits := r.Where(func(rank Rank) bool { return rank.SharedComm() != 0 })
	if culprits == nil {
		return false
	}
	r.Verdict = Mismatch
	r.Cause = ConcurrentCollectives
	r.Culprits = culprits
	r.Doubt = &Doubt{Reason: LibraryMayMatch}
	return true
}

// tryStartup fits if ranks are in MPI_Init. If one of those is stopped, it is left to be found as a straggler.
func (r *Result) tryStartup() bool {
	isHaltedInInit := func(rank Rank) bool { return rank.IsInInit() && rank.isHalted() }
	if !r.Any(Rank.IsInInit) || r.Any(isHaltedInInit) {
		return false
	}
	r.Verdict = Startup
	r.Culprits = r.Where(func(rank Rank) bool {
		// Without a recorder, a rank that has yet to call MPI_Init looks like one that runs outside MPI.
		mayBeBeforeInit := !rank.Recorded && rank.Stage == evidence.Running && !rank.IsWaiting()
		return rank.Stage == evidence.BeforeInit || mayBeBeforeInit
	})
	r.Cause = InitNotCalled
	if r.Culprits == nil {
		r.Cause = InitHangs
	}
	return true
}

// tryStragglers fits if a rank is stopped, waits for the file system, or is busy while others may be waiting for it.
func (r *Result) tryStragglers() bool {
	waiting := r.nodesWhere(func(_ int32, rank Rank) bool { return rank.IsWaiting() })
	awaited := r.waits.graph.reachable(waiting, blames|guesses|hints)
	stragglers := r.nodesWhere(func(n int32, rank Rank) bool {
		return rank.isHalted() || r.waits.state[n] == inFileIO || awaited[n] && rank.isBusy()
	})
	switch {
	case len(stragglers) == 0:
		return false
	case r.Still < evidence.BlockedAfter && !r.Any(Rank.isHalted):
		// Only the stacks have shown the wait, and it may be as short as that of any healthy job.
		r.TooSoon = true
		r.setRunning()
	default:
		r.Verdict = Straggler
		r.Cause = r.stragglerCause(stragglers[0])
		r.Culprits = setOf(stragglers)
	}
	return true
}

func (r *Result) stragglerCause(n int32) Cause {
	switch activity, resource := r.Ranks[n].Activity, r.Ranks[n].Resource.Kind; {
	case activity == evidence.Stopped:
		return RankStopped
	case activity == evidence.Debugged:
		return RankInDebugger
	case activity == evidence.OnStdin:
		return RankReadsStdin
	case activity == evidence.OnStdout:
		return RankWritesStdout
	case activity == evidence.OnGPU || activity == evidence.OnGPUWithNCCL:
		return RankWaitsForGPU
	case activity.IsInLibrary():
		return RankWaitsInOtherLibrary
	case resource == evidence.FileLock:
		return RankWaitsForFileLock
	case activity == evidence.OnChild || resource == evidence.Pipe && r.Ranks[n].Resource.Name != "":
		return RankWaitsForChild
	case resource == evidence.Pipe || resource == evidence.NamedPipe:
		return RankWaitsForPipe
	case resource == evidence.Socket:
		return RankWaitsForSocket
	case activity == evidence.InIO || r.waits.state[n] == inFileIO:
		return RankWaitsForIO
	case activity == evidence.OnLock:
		return RankWaitsForLock
	case activity == evidence.Sleeping:
		return RankSleeps
	}
	return RankWorks
}
