package diagnose

import (
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds the sentence that opens the report of each verdict.

func (e explainer) summary() string {
	switch e.Verdict {
	case Running:
		return e.runningSummary()
	case Mismatch:
		return e.mismatchSummary()
	case Deadlock:
		return e.deadlockSummary()
	case Straggler:
		return e.stragglerSummary()
	case Transport:
		return e.transportSummary()
	case Startup:
		return e.startupSummary()
	case Unknown:
		return e.unknownSummary()
	}
	panic("no summary for the verdict " + e.Verdict)
}

func (e explainer) runningSummary() string {
	switch {
	case e.Cause == verdict.NoRanksYet:
		return "The job is starting: it has no ranks yet."
	case e.Cause == verdict.NoRankInitialized:
		return "The job is running: no rank has called MPI_Init, and none was seen to wait for another."
	case e.Cause == verdict.NotWatchedYet:
		return "The job may be running: its ranks wait outside MPI, but have been watched only briefly."
	case e.Cause == verdict.Transferring:
		return fmt.Sprintf("The job is running: a long transfer is under way, and data still arrive at %s.",
			words.Ranks(e.Where(func(rank verdict.Rank) bool { return rank.Receiving })))
	case e.Cause == verdict.MakingProgress:
		return "The job is running: its ranks make progress."
	case !e.Any(func(rank verdict.Rank) bool { return rank.Activity == evidence.Computing }):
		return "The job is not stuck in MPI: no rank waits there. But no rank is computing just now either."
	case e.Any(func(rank verdict.Rank) bool { return rank.Recorded }):
		return "The job is running: no rank waits in MPI, although none has made an MPI call for " +
			words.About(e.Still) + "."
	}
	return "The job is running: no rank waits in MPI."
}

func (e explainer) mismatchSummary() string {
	opening := "The job is stuck, and the program is at fault: "
	if !e.Proven {
		opening = "The job looks stuck, and the program is at fault: "
	}
	if e.Cause == verdict.ConcurrentCollectives {
		shared := e.Comms[e.Ranks[e.Culprits[0].Lo].SharedComm()]
		return fmt.Sprintf(opening+"on %s, several threads are in collectives on %s at the same time.",
			words.Ranks(e.Culprits), commName(shared))
	}
	culprits, collective := words.Ranks(e.Culprits), mismatchName(e.Mismatch)
	largest := e.Mismatch.Variants[0].Ranks
	blamesAll := e.Culprits.Len() > largest.Len() && e.Culprits.Intersect(largest) != nil
	if blamesAll {
		return fmt.Sprintf(opening+"%s made different calls at %s.", culprits, collective)
	}
	return fmt.Sprintf(opening+"%s made a different call from the others, at %s.", culprits, collective)
}

func (e explainer) deadlockSummary() string {
	opening := "The job is deadlocked"
	if !e.Proven {
		opening = "The job looks deadlocked"
	} else if e.Deadlock.Partial {
		opening = "Part of the job is deadlocked"
	}
	switch e.Cause {
	case verdict.WaitForFinishedRank:
		return fmt.Sprintf("%s: %s for %s already reached MPI_Finalize.",
			opening, ranksAndVerb(e.Deadlock.Blocked, "waits", "wait"), ranksWhich(e.Culprits, "has", "have"))
	case verdict.DifferentCommunicators:
		if most := e.Deadlock.WaitersByComm[0]; e.Culprits.Intersect(most.Ranks) == nil {
			return fmt.Sprintf("%s: %s in %s for %s in another collective.", opening,
				ranksAndVerb(most.Ranks, "waits", "wait"), most.Op.Call, ranksWhich(e.Culprits, "waits", "wait"))
		}
		return fmt.Sprintf("%s: %s wait for each other, on different communicators.", opening, words.Ranks(e.Culprits))
	case verdict.ShiftedCollectives:
		return fmt.Sprintf("%s: %s made a collective call that %s skipped.",
			opening, words.Ranks(e.Shift.Makers), words.Ranks(e.Shift.Others))
	case verdict.SkippedLibraryCall:
		if e.Culprits.Len() == len(e.Ranks) {
			return opening + ": its ranks are not at the same collective call."
		}
		return fmt.Sprintf("%s: %s not at the same collective call as the others.",
			opening, ranksAndVerb(e.Culprits, "is", "are"))
	case verdict.RequestNotStarted:
		return fmt.Sprintf("%s: %s never started a persistent request that another rank waits for.",
			opening, ranksAndVerb(e.Culprits, "has", "have"))
	case verdict.WildcardTookMessage:
		return fmt.Sprintf("%s: %s waits for a message that it has probably received already.",
			opening, words.Ranks(e.Culprits))
	case verdict.WindowLockHeld:
		return fmt.Sprintf("%s: rank %d holds a lock that rank %d needs, and waits for that rank.",
			opening, e.Deadlock.Lock.Holder, e.Deadlock.Lock.Waiter)
	case verdict.WaitForSelf:
		return fmt.Sprintf("%s: %s waits for itself.", opening, words.Ranks(e.Culprits))
	}
	return fmt.Sprintf("%s: %s wait for each other.", opening, words.Ranks(e.Culprits))
}

func (e explainer) stragglerSummary() string {
	doing := e.groups[0].Doing
	if slices.ContainsFunc(e.groups, func(g Group) bool { return g.Role == Culprit && g.Doing != doing }) {
		doing = "busy elsewhere"
	}
	stragglers := ranksWhich(e.Culprits, "is", "are") + " " + doing
	still := words.About(e.Still)
	if e.Any(func(rank verdict.Rank) bool {
		return rank.Standstill == evidence.Lasting && rank.Activity.MayAwaitRanks()
	}) {
		return fmt.Sprintf("The job seems to wait for %s. "+
			"The others have stayed in one call for the %s that they were watched.", stragglers, still)
	}
	if e.Any(func(rank verdict.Rank) bool { return rank.IsWaiting() && !rank.Recorded }) {
		return fmt.Sprintf("The job seems to wait for %s. "+
			"The others have stayed in one MPI call for the %s that they were watched.", stragglers, still)
	}
	return fmt.Sprintf("The job waits for %s. No rank has made progress in MPI for %s.", stragglers, still)
}

func (e explainer) transportSummary() string {
	if e.Cause == verdict.FinalizeHangs {
		return "The job is stuck in MPI_Finalize, which every rank has called: " +
			"suspect the MPI library or the network, not the program."
	}
	return fmt.Sprintf("The job has stood still for %s, although %s made matching calls: "+
		"suspect the network or the MPI library, not the program.",
		words.About(e.Still), ranksAndVerb(e.Culprits, "has", "have"))
}

func (e explainer) startupSummary() string {
	inInit := e.Where(verdict.Rank.IsInInit)
	if e.Cause == verdict.InitHangs {
		return fmt.Sprintf("The job has not started: all ranks have called MPI_Init, and %s not returned from it.",
			ranksAndVerb(inInit, "has", "have"))
	}
	return fmt.Sprintf("The job has not started: %s in MPI_Init for %s not called it.",
		ranksAndVerb(inInit, "waits", "wait"), ranksWhich(e.Culprits, "has", "have"))
}

func (e explainer) unknownSummary() string {
	switch {
	case e.Cause == verdict.RanksNotSeen:
		return fmt.Sprintf("The cause cannot be told, because nothing is known of %s.", words.Ranks(e.Unknown.Unseen))
	case e.Cause == verdict.StuckInOtherLibrary:
		return fmt.Sprintf("The job looks stuck: every rank waits, and none has left its call in the %s that they "+
			"were watched.", words.About(e.Still))
	case e.Cause == verdict.NoRankWorks:
		return fmt.Sprintf("The job looks stuck outside MPI: every rank waits, and none has gone on in the %s that "+
			"they were watched.", words.About(e.Still))
	case e.Cause == verdict.StuckInOwnCall:
		return fmt.Sprintf("The job waits for %s not returned from %s.",
			ranksWhich(e.Culprits, "has", "have"), e.groups[0].Call)
	case slices.ContainsFunc(e.groups, func(g Group) bool { return g.Call == "" }):
		return "The job's ranks wait in MPI, and the evidence cannot say why."
	}
	return "Every rank waits in MPI, and none is computing. The evidence cannot say why."
}
