package verdict

import "github.com/rankrun/rankrun/internal/model/evidence"

// This file holds the rules for ranks that wait outside MPI: in another library, for a GPU, for a lock or for I/O.
// Nothing is on record of such waits, so they prove nothing.

func (r Rank) staysInOneWait() bool { return r.Standstill == evidence.Lasting }

func (r Rank) hasJustBegunToWait() bool { return r.Standstill == evidence.Brief }

func (r Rank) mayWork() bool { return r.Standstill == "" && !r.isPastFinalize() }

// awaitsRanksElsewhere reports whether the rank stays in a call of a library through which ranks communicate.
func (r Rank) awaitsRanksElsewhere() bool { return r.staysInOneWait() && r.Activity.MayAwaitRanks() }

// tryOtherLibrary fits if ranks stay in a call of such a library. It is not known whom they wait for, so they are taken
// to wait for every rank that does something else.
func (r *Result) tryOtherLibrary() bool {
	if !r.Any(Rank.awaitsRanksElsewhere) || r.Any(Rank.isUnseen) {
		return false
	}
	stragglers := r.Where(func(rank Rank) bool { return rank.isBusy() && !rank.Activity.MayAwaitRanks() })
	switch {
	case stragglers != nil:
		r.Verdict = Straggler
		r.Cause = r.stragglerCause(int32(stragglers[0].Lo))
		r.Culprits = stragglers
	case r.Any(Rank.hasJustBegunToWait):
		r.TooSoon = true
		r.setRunning()
	default:
		r.setUnknownOutsideMPI(StuckInOtherLibrary)
	}
	return true
}

// tryNoRankWorks fits if every rank that is not finished stays in one wait outside MPI.
func (r *Result) tryNoRankWorks() bool {
	if r.Any(Rank.mayWork) || r.Any(Rank.hasJustBegunToWait) || !r.Any(Rank.staysInOneWait) {
		return false
	}
	r.setUnknownOutsideMPI(NoRankWorks)
	return true
}

// mayTurnOutStuckOutsideMPI reports whether one of those rules may fit once the ranks have been watched for longer.
func (r *Result) mayTurnOutStuckOutsideMPI() bool {
	return r.Any(Rank.hasJustBegunToWait) && !r.Any(Rank.mayWork) ||
		r.Any(func(rank Rank) bool { return rank.hasJustBegunToWait() && rank.Activity.MayAwaitRanks() })
}

func (r *Result) setUnknownOutsideMPI(cause Cause) {
	r.Verdict = Unknown
	r.Cause = cause
	r.Unknown = &UnknownDetails{}
	r.Culprits = r.outsideMajority()
}
