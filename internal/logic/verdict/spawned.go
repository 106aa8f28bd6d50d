package verdict

import (
	"slices"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file relates the verdicts on the worlds that a job has spawned to that on its first world. Calls between worlds
// are not followed, so a rank in such a call is taken to wait for any rank of the other worlds.

// decideSpawned fills in Spawned and Blamed, and corrects the first world's verdict where the others explain it.
func (r *Result) decideSpawned() {
	for i := range r.Snapshot.Spawned {
		r.Spawned = append(r.Spawned, Decide(&r.Snapshot.Spawned[i]))
	}
	find := func(test func(*Result) bool) *Result {
		if i := slices.IndexFunc(r.Spawned, test); i >= 0 {
			return r.Spawned[i]
		}
		return nil
	}
	if r.Provable || len(r.Spawned) == 0 {
		return
	}
	if r.Blamed = find(func(s *Result) bool { return s.Provable }); r.Blamed != nil {
		return
	}
	if r.Any(Rank.isMoving) || r.Verdict != Running && r.Verdict != Unknown && !r.hasIdleStragglers() {
		return
	}
	if find(func(s *Result) bool { return s.Any(Rank.isMoving) }) != nil {
		*r = Result{World: r.World, waits: r.waits, Spawned: r.Spawned, Verdict: Running, Cause: MakingProgress}
		return
	}
	if r.Verdict != Running {
		r.Blamed = find(func(s *Result) bool { return s.explainsWaiting() })
	}
}

// hasIdleStragglers reports whether the stragglers only sleep or wait for a thread, as the master of a pool does.
func (r *Result) hasIdleStragglers() bool {
	isIdle := func(n int) bool {
		return r.Ranks[n].Activity == evidence.OnLock || r.Ranks[n].Activity == evidence.Sleeping
	}
	return r.Verdict == Straggler && !slices.ContainsFunc(slices.Collect(r.Culprits.All()), func(n int) bool {
		return !isIdle(n)
	})
}

// explainsWaiting reports whether a spawned world gives a reason for its parents to wait. If its only reason is that
// some of its ranks are busy, it makes those its stragglers.
func (r *Result) explainsWaiting() bool {
	if r.Verdict != Running && r.Verdict != Unknown {
		return true
	}
	busy := r.Where(Rank.isBusy)
	if busy == nil {
		return false
	}
	r.Verdict = Straggler
	r.Cause = r.stragglerCause(int32(busy[0].Lo))
	r.Culprits = busy
	return true
}
