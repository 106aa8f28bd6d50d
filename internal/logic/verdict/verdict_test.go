package verdict

import (
	"slices"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

func receive(peer int) statement { return statement{kind: evidence.Receive, peer: peer} }
func ssend(peer int) statement   { return statement{kind: evidence.Synchronous, peer: peer} }
func barrier() statement         { return statement{kind: evidence.OfAll} }
func compute() statement         { return statement{} }

// ranksIn returns ranks that have each entered one statement.
func ranksIn(statements ...statement) []evidence.Rank {
	var programs [][]statement
	for _, s := range statements {
		programs = append(programs, []statement{s})
	}
	m := newModel(programs...)
	for n, s := range statements {
		if s != compute() {
			m = m.enter(n)
		}
	}
	return m.ranks()
}

func deadlockedPair() []evidence.Rank { return ranksIn(receive(1), receive(0)) }

// decide puts two ranks on each host, and has the survey take a second.
func decide(ranks []evidence.Rank) *Result {
	s := snapshotOf(ranks, 2)
	s.Took = time.Second
	return Decide(s)
}

// replaceCollective changes the collective that a rank is in.
func replaceCollective(r *evidence.Rank, kind evidence.Kind, run evidence.Run) {
	run.From = 1
	r.Memberships[0].History.Runs[0] = run
	r.Posted[0] = evidence.Op{Call: run.Call, Kind: kind, Comm: worldID, Bytes: run.Bytes, Number: 1}
	r.Peers[0] = int32(run.Root)
}

type outcome struct {
	verdict  Verdict
	cause    Cause
	proven   bool
	culprits string
}

func expect(t *testing.T, r *Result, want outcome) {
	t.Helper()
	if got := (outcome{r.Verdict, r.Cause, r.Proven, r.Culprits.String()}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		name   string
		ranks  []evidence.Rank
		change func([]evidence.Rank)
		want   outcome
	}{{
		name:  "a queue behind a cycle",
		ranks: ranksIn(receive(1), receive(2), receive(1), barrier()),
		want:  outcome{Deadlock, CycleOfReceives, true, "1-2"},
	}, {
		name:  "two cycles",
		ranks: ranksIn(receive(1), receive(0), receive(3), receive(2), receive(0)),
		want:  outcome{Deadlock, CycleOfReceives, true, "0-3"},
	}, {
		name:  "a cycle beside work",
		ranks: ranksIn(receive(1), receive(0), compute()),
		want:  outcome{Deadlock, CycleOfReceives, true, "0-1"},
	}, {
		name:  "two sends",
		ranks: ranksIn(ssend(1), ssend(0)),
		want:  outcome{Deadlock, CycleWithSend, true, "0-1"},
	}, {
		name:  "a barrier against a receive",
		ranks: ranksIn(barrier(), receive(0)),
		want:  outcome{Deadlock, CycleWithCollective, true, "0-1"},
	}, {
		name:  "a receive from itself",
		ranks: ranksIn(receive(0), compute()),
		want:  outcome{Deadlock, WaitForSelf, true, "0"},
	}, {
		name:   "a peer that has exited",
		ranks:  ranksIn(receive(1), compute()),
		change: func(r []evidence.Rank) { r[1].State = evidence.State{Stage: evidence.Exited, Recorded: true} },
		want:   outcome{Deadlock, WaitForFinishedRank, true, "1"},
	}, {
		name:   "a survey that took longer than a rank has stood still",
		ranks:  deadlockedPair(),
		change: func(r []evidence.Rank) { r[1].Still = time.Millisecond },
		want:   outcome{Deadlock, CycleOfReceives, false, "0-1"},
	}, {
		name:  "a wildcard that a busy rank may serve",
		ranks: ranksIn(receive(evidence.Any), receive(0), compute()),
		want:  outcome{Straggler, RankWorks, false, "2"},
	}, {
		name:   "a debugger",
		ranks:  deadlockedPair(),
		change: func(r []evidence.Rank) { r[1].Activity = evidence.Debugged },
		want:   outcome{Straggler, RankInDebugger, false, "1"},
	}, {
		name:   "a lost count of collectives",
		ranks:  ranksIn(barrier(), receive(0), compute()),
		change: func(r []evidence.Rank) { r[1].Memberships[0].History.Miscounted = true },
		want:   outcome{Straggler, RankWorks, false, "2"},
	}, {
		name:  "a send and its receive",
		ranks: ranksIn(ssend(1), receive(0), barrier()),
		want:  outcome{Transport, MatchedCallsHang, false, "0-1"},
	}, {
		name:  "a barrier that all have entered",
		ranks: ranksIn(barrier(), barrier(), barrier()),
		want:  outcome{Transport, MatchedCallsHang, false, "0-2"},
	}, {
		name:  "all in MPI_Finalize",
		ranks: newModel(nil, nil).ranks(),
		want:  outcome{Transport, FinalizeHangs, false, "0-1"},
	}, {
		name:  "a late start",
		ranks: ranksIn(compute(), compute()),
		change: func(r []evidence.Rank) {
			r[0].State = evidence.State{Stage: evidence.InInit, Recorded: true}
			r[1].Stage = evidence.BeforeInit
		},
		want: outcome{Startup, InitNotCalled, false, "1"},
	}, {
		name:   "uncounted messages",
		ranks:  deadlockedPair(),
		change: func(r []evidence.Rank) { r[1].Memberships[0].History.Counted = false },
		want:   outcome{Unknown, PeersNotRecorded, false, ""},
	}, {
		name:  "more received than sent",
		ranks: deadlockedPair(),
		change: func(r []evidence.Rank) {
			r[0].Flows = []evidence.Flow{flowOf(1, 0, 0)}
			r[0].Flows[0].Count = -1
		},
		want: outcome{Unknown, PeersNotRecorded, false, ""},
	}, {
		name:  "a rank that is not where most are",
		ranks: ranksIn(receive(2), receive(2), receive(0)),
		change: func(r []evidence.Rank) {
			r[2].Waits[0] = evidence.Wait{Call: "MPI_Win_lock", Kind: evidence.ForAll, Untracked: true}
		},
		want: outcome{Unknown, PeersNotRecorded, false, "2"},
	}, {
		name:  "all compute",
		ranks: ranksIn(compute(), compute()),
		want:  outcome{Running, NoRankWaits, false, ""},
	}, {
		name:   "progress",
		ranks:  deadlockedPair(),
		change: func(r []evidence.Rank) { r[1].Moving = true },
		want:   outcome{Running, MakingProgress, false, ""},
	}, {
		name: "no ranks",
		want: outcome{Running, NoRanksYet, false, ""},
	}} {
		t.Run(c.name, func(t *testing.T) {
			if c.change != nil {
				c.change(c.ranks)
			}
			expect(t, decide(c.ranks), c.want)
		})
	}
}

func TestMismatches(t *testing.T) {
	usual := evidence.Run{Call: "MPI_Bcast", Root: 0, Bytes: 4}
	for cause, odd := range map[Cause]evidence.Run{
		DifferentCalls: {Call: "MPI_Reduce", Root: 0, Bytes: 4},
		DifferentRoots: {Call: "MPI_Bcast", Root: 1, Bytes: 4},
		DifferentSizes: {Call: "MPI_Bcast", Root: 0, Bytes: 8},
	} {
		ranks := ranksIn(barrier(), barrier(), barrier())
		replaceCollective(&ranks[0], evidence.OfRoot, usual)
		replaceCollective(&ranks[1], evidence.OfRoot, usual)
		replaceCollective(&ranks[2], evidence.OfRoot, odd)
		expect(t, decide(ranks), outcome{Mismatch, cause, true, "2"})
	}
}

func TestOldMismatchIsFoundByItsDigest(t *testing.T) {
	ranks := ranksIn(compute(), compute())
	ranks[0].Memberships[0].History.Marks = []uint32{7, 7, 1}
	ranks[1].Memberships[0].History.Marks = []uint32{7, 7, 2}
	r := decide(ranks)
	if r.Verdict != Running || len(r.OtherMismatches) != 1 {
		t.Fatalf("got %s, with %d mismatches", r.Verdict, len(r.OtherMismatches))
	}
	if m := r.OtherMismatches[0]; !m.OffRecord || m.Number != 4 {
		t.Errorf("got %+v, want a mismatch off the record, at or before collective 4", m)
	}
}

func TestDoubtPreventsAProof(t *testing.T) {
	for want, change := range map[DoubtReason]func(*evidence.Rank){
		MayStopPolling:     func(r *evidence.Rank) { r.Doubt = evidence.Polls },
		HasOtherThreads:    func(r *evidence.Rank) { r.Doubt = evidence.Threads },
		MayBeInCleanUp:     func(r *evidence.Rank) { r.Doubt = evidence.Unseen },
		HasAlarmHandler:    func(r *evidence.Rank) { r.Doubt = evidence.Alarm },
		NotSeenInLibrary:   func(r *evidence.Rank) { r.Doubt = evidence.Unconfirmed },
		StackNotTaken:      func(r *evidence.Rank) { r.Doubt = evidence.Unchecked },
		HasOtherGoroutines: func(r *evidence.Rank) { r.Doubt = evidence.Goroutines },
		DataInTransit:      func(r *evidence.Rank) { r.Network = evidence.NetworkBusy },
		WatchedTooBriefly:  func(r *evidence.Rank) { r.Doubt = evidence.Starved },
	} {
		ranks := deadlockedPair()
		change(&ranks[1])
		r := decide(ranks)
		expect(t, r, outcome{Deadlock, CycleOfReceives, false, "0-1"})
		if r.Doubt == nil || r.Doubt.Reason != want || r.Doubt.Ranks.Has(0) {
			t.Errorf("got the doubt %+v, want reason %d and not for rank 0", r.Doubt, want)
		}
	}
}

func TestStacksAreTakenOnlyIfTheyWouldCompleteAProof(t *testing.T) {
	for doubt, wantProvable := range map[evidence.Doubt]bool{evidence.Unchecked: true, evidence.Threads: false} {
		ranks := deadlockedPair()
		ranks[0].Doubt = evidence.Unchecked
		ranks[1].Doubt = doubt
		if r := decide(ranks); r.Proven || r.Provable != wantProvable {
			t.Errorf("%s: proven is %v, and provable %v", doubt, r.Proven, r.Provable)
		}
	}
}

func TestSendsThatMayBeBuffered(t *testing.T) {
	const idle, busy, fabric = evidence.NetworkIdle, evidence.NetworkBusy, evidence.Network("")
	for _, c := range []struct {
		name     string
		bytes    int64
		perHost  int
		networks [2]evidence.Network
		verdict  Verdict
		proven   bool
	}{
		{"on one host", 1024, 2, [2]evidence.Network{fabric, fabric}, Deadlock, true},
		{"over an idle network", 1024, 1, [2]evidence.Network{idle, idle}, Deadlock, true},
		{"over a network that waits", 1024, 1, [2]evidence.Network{idle, busy}, Transport, false},
		{"over a fabric", 1024, 1, [2]evidence.Network{idle, fabric}, Deadlock, false},
		{"too large to buffer", 1 << 20, 1, [2]evidence.Network{fabric, fabric}, Deadlock, true},
		{"large, with bytes moving", 1 << 20, 1, [2]evidence.Network{busy, fabric}, Deadlock, false},
	} {
		ranks := ranksIn(statement{kind: evidence.Send, peer: 1}, statement{kind: evidence.Send, peer: 0})
		for n := range ranks {
			ranks[n].Posted[0].Bytes = c.bytes
			ranks[n].Network = c.networks[n]
		}
		if r := Decide(snapshotOf(ranks, c.perHost)); r.Verdict != c.verdict || r.Proven != c.proven {
			t.Errorf("%s: got %s, with proven %v", c.name, r.Verdict, r.Proven)
		}
	}
}

// Ranks 0 and 1 are in a collective with counts, and rank 2 waits for a message from rank 1.
func TestCollectiveOfUnknownSizeMayBeALongTransfer(t *testing.T) {
	scatterv := evidence.Run{Call: "MPI_Scatterv", Root: evidence.Nobody, Bytes: -1}
	for memory, wantProven := range map[int64]bool{100 << 20: true, 1 << 30: false} {
		ranks := ranksIn(barrier(), barrier(), receive(1))
		replaceCollective(&ranks[0], evidence.OfSome, scatterv)
		replaceCollective(&ranks[1], evidence.OfSome, scatterv)
		s := snapshotOf(ranks, 3)
		s.Hosts[0].Memory = memory
		if r := Decide(s); r.Verdict != Deadlock || r.Proven != wantProven {
			t.Errorf("after a minute, with %d bytes: got %s, with proven %v", memory, r.Verdict, r.Proven)
		}
	}
}

// Rank 0 has a wildcard receive open, and waits for the message that rank 1 has sent. Rank 1 waits for an answer.
// That is a deadlock only if the wildcard has taken that message, and not one from rank 2.
func TestWildcardMayHaveTakenAnUncountedMessage(t *testing.T) {
	for _, counted := range []bool{true, false} {
		ranks := ranksIn(receive(1), statement{evidence.Receive, 0, 1}, compute())
		wildcard := evidence.Op{Call: "MPI_Irecv", Kind: evidence.Receive, Comm: worldID}
		ranks[0].Posted = slices.Insert(ranks[0].Posted, 0, wildcard)
		ranks[0].Peers = []int32{evidence.Any, 1}
		ranks[0].Waits[0].Ops = []int{1}
		ranks[1].Flows = []evidence.Flow{flowOf(1, 0, 0)}
		ranks[2].Moving = !counted
		ranks[2].Memberships[0].History.Counted = counted
		if r := Decide(snapshotOf(ranks, 1)); r.Proven != counted {
			t.Errorf("with rank 2 counted %v, proven is %v", counted, r.Proven)
		}
	}
}

// Rank 0 has receives open from rank 1, which waits for it, and from rank 2, which computes.
func TestWaitsForSeveralOperations(t *testing.T) {
	waitOf := func(ops ...int) evidence.Wait { return evidence.Wait{Kind: evidence.ForAll, Ops: ops} }
	for _, c := range []struct {
		name   string
		waits  []evidence.Wait
		proven bool
	}{
		{"for all", []evidence.Wait{waitOf(0, 1)}, true},
		{"for any", []evidence.Wait{{Kind: evidence.ForAny, Ops: []int{0, 1}}}, false},
		{"in two threads", []evidence.Wait{waitOf(0), waitOf(1)}, false},
	} {
		ranks := ranksIn(receive(1), receive(0), compute())
		ranks[0].Posted = slices.Repeat(ranks[0].Posted, 2)
		ranks[0].Peers = []int32{1, 2}
		ranks[0].Waits = c.waits
		if r := decide(ranks); r.Proven != c.proven {
			t.Errorf("%s: proven is %v", c.name, r.Proven)
		}
	}
}

// Rank 0 waits for a message from rank 1 with tag 0. Ranks 1 and 2 have finished.
func TestNearMisses(t *testing.T) {
	for want, sent := range map[Difference]evidence.Flow{
		WrongTag:         flowOf(1, 0, 5),
		WrongSource:      flowOf(2, 0, 0),
		WrongDestination: flowOf(1, 2, 0),
	} {
		ranks := newModel([]statement{receive(1)}, nil, nil).enter(0).ranks()
		ranks[sent.From].Flows = []evidence.Flow{sent}
		misses := decide(ranks).Deadlock.NearMisses
		if len(misses) != 1 || misses[0].Difference != want || misses[0].Message.Sender != int(sent.From) {
			t.Errorf("got %+v, want difference %d", misses, want)
		}
	}
}

func TestCycleOfWildcardsPassesAnotherRank(t *testing.T) {
	r := decide(ranksIn(receive(evidence.Any), receive(evidence.Any)))
	if !slices.Equal(r.Deadlock.Cycle, []int{0, 1}) {
		t.Errorf("got the cycle %v", r.Deadlock.Cycle)
	}
}

func TestStuckRankAwaitsOnlyStuckRanks(t *testing.T) {
	r := decide(ranksIn(barrier(), receive(0), compute()))
	if awaited := r.AwaitedBy(idset.Of(0)); awaited.String() != "1" {
		t.Errorf("rank 0 waits for %v, want rank 1 alone", awaited)
	}
}

func TestLikeRanksAreMergedBeforeTheyAreSent(t *testing.T) {
	const size = 128
	var ring []statement
	for n := range size {
		ring = append(ring, receive((n+1)%size))
	}
	s := snapshotOf(ranksIn(ring...), size)
	if h := s.Hosts[0]; len(h.Groups) != 1 || len(h.Comms[0].Members) != 1 {
		t.Errorf("got %d groups and %d kinds of member", len(h.Groups), len(h.Comms[0].Members))
	}
	if cycle := Decide(s).Deadlock.Cycle; len(cycle) != size {
		t.Errorf("the cycle has %d ranks", len(cycle))
	}
}

func TestCallsThatTakeACountPerRank(t *testing.T) {
	for call, want := range map[string]bool{
		"MPI_Gatherv":              true,
		"MPI_Ialltoallw":           true,
		"MPI_Reduce_scatter":       true,
		"MPI_Ireduce_scatter":      true,
		"MPI_Reduce_scatter_block": false,
		"MPI_Scatter":              false,
	} {
		if got := hasTrait(call, takesCountPerRank); got != want {
			t.Errorf("%s: got %v", call, got)
		}
	}
}
