package diagnose

import (
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// explainDoubt gives the first reason why a deadlock or a mismatch is not proven.
func (s *study) explainDoubt() {
	involved := func(n int32) bool { return s.stuck == nil || s.stuck[n] }
	has := func(doubt evidence.Doubt) func(int32, rank) bool {
		return func(n int32, r rank) bool { return involved(n) && r.Doubt == doubt }
	}
	for _, reason := range []struct {
		applies   func(int32, rank) bool
		one, many string // follow the ranks
		passes    bool   // it may be gone in a moment
	}{
		{has(evidence.Polls), "polls in a loop, and might give up", "poll in a loop, and might give up", false},
		{has(evidence.Threads), "has other threads, which may yet call MPI", "have other threads, which may yet call MPI", false},
		{has(evidence.Unseen), "may be running a clean-up function inside MPI_Finalize", "may be running a clean-up function inside MPI_Finalize", false},
		{has(evidence.Alarm), "has a handler for SIGALRM, which may end the wait", "have a handler for SIGALRM, which may end the wait", false},
		{has(evidence.Unconfirmed), "was not seen waiting inside the MPI library, and may be running other code",
			"were not seen waiting inside the MPI library, and may be running other code", false},
		{func(n int32, r rank) bool { return involved(n) && r.Network == evidence.NetworkBusy },
			"has data on its way through the network", "have data on their way through the network", true},
		{has(evidence.Unchecked), "has not had its stack looked at", "have not had their stacks looked at", false},
		{func(n int32, _ rank) bool { return involved(n) && s.mayBeSlow[n] },
			"is in a call that MPI may end without the other ranks, and a slow network or library may be holding it up",
			"are in calls that MPI may end without the other ranks, and a slow network or library may be holding them up", true},
	} {
		if ranks := s.where(reason.applies); ranks != nil {
			s.TooSoon = reason.passes && s.Still < 2*evidence.BlockedAfter
			s.find("This is not proven: %s %s.", words.Ranks(ranks), words.Plural(ranks.Len(), reason.one, reason.many))
			return
		}
	}
	switch {
	case s.where(has(evidence.Goroutines)) != nil:
		s.find("This is not proven: in a Go program, another goroutine may yet send or receive.")
	case s.stuck != nil:
		s.TooSoon = s.Still < 3*evidence.BlockedAfter
		s.find("This is not proven: some ranks have not been watched for long enough. Ask again in a moment.")
	default:
		s.find("It is not proven that the job cannot go on, since a library may match calls that MPI forbids it to.")
	}
}
