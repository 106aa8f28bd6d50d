package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

const worldID = 1

// A rank is the evidence about one rank. snapshotOf gives it its number and its membership of the world.
type rank struct {
	evidence.Rank
	history evidence.Members
}

func at(stage evidence.Stage) rank {
	state := evidence.State{Stage: stage, Recorded: true}
	return rank{Rank: evidence.Rank{State: state, Still: time.Minute}, history: evidence.Members{Counted: true}}
}

func busy(activity evidence.Activity) rank {
	r := at(evidence.Running)
	r.Activity = activity
	return r
}

func waitingIn(op evidence.Op, peer int) rank {
	r := at(evidence.Running)
	op.Comm = worldID
	r.Posted = []evidence.Op{op}
	r.Peers = []int32{int32(peer)}
	r.Waits = []evidence.Wait{{Call: op.Call, Kind: evidence.ForAll, Ops: []int{0}}}
	return r
}

func receiving(from int) rank {
	return waitingIn(evidence.Op{Call: "MPI_Recv", Kind: evidence.Receive, Bytes: 4}, from)
}

func sending(to, tag int) rank {
	send := evidence.Op{Call: "MPI_Send", Kind: evidence.Send, Tag: tag, Bytes: 1 << 20}
	return waitingIn(send, to).havingSent(to, tag)
}

func inCollective(call string, root int, bytes int64) rank {
	r := waitingIn(evidence.Op{Call: call, Kind: evidence.OfAll, Bytes: bytes, Number: 1}, root)
	r.history.Count = 1
	r.history.Runs = []evidence.Run{{From: 1, Call: call, Root: root, Bytes: bytes}}
	return r
}

func inBarrier() rank { return inCollective("MPI_Barrier", evidence.Nobody, -1) }

func (r rank) havingSent(to, tag int) rank {
	r.Flows = []evidence.Flow{{
		Channel: evidence.Channel{Comm: worldID, To: int32(to), Bucket: int32(tag % evidence.Buckets)},
		Tally:   evidence.Tally{Count: 1, Sum: int64(tag), Squares: int64(tag * tag)},
	}}
	return r
}

func (r rank) with(change func(*rank)) rank {
	change(&r)
	return r
}

func (r rank) doubted(doubt evidence.Doubt) rank {
	r.Doubt = doubt
	return r
}

// snapshotOf puts two ranks on each host. The pid of rank n is 100+n.
func snapshotOf(ranks ...rank) *evidence.Snapshot {
	world := evidence.Comm{ID: worldID, MadeBy: evidence.World, Size: len(ranks)}
	var all []evidence.Rank
	for n, r := range ranks {
		r.Number, r.Pid = n, 100+n
		r.Memberships = []evidence.Membership{{Comm: world, CommRank: int32(n), History: r.history}}
		for i := range r.Flows {
			r.Flows[i].From = int32(n)
		}
		all = append(all, r.Rank)
	}
	s := &evidence.Snapshot{Size: len(ranks), Took: time.Second}
	for part := range slices.Chunk(all, 2) {
		s.Hosts = append(s.Hosts, evidence.Merge(fmt.Sprint("n", len(s.Hosts)), part))
	}
	return s
}

func expectPart(t *testing.T, what string, sentences []string, want string) {
	t.Helper()
	if text := strings.Join(sentences, " "); !strings.Contains(text, want) {
		t.Errorf("%s: got %q, want %q in it", what, text, want)
	}
}

func TestSentences(t *testing.T) {
	const noRoot = evidence.Nobody
	unrecorded := func(r *rank) {
		r.Recorded = false
		r.Waits = []evidence.Wait{{Call: "MPI_Recv", Kind: evidence.ForAll}}
	}
	for _, c := range []struct {
		name                     string
		ranks                    []rank
		summary, finding, advice string // a part of each
	}{{
		name:    "no rank in MPI",
		ranks:   []rank{busy(evidence.Computing)},
		summary: "no rank waits in MPI, although none has made an MPI call for 60 s.",
	}, {
		name:    "progress",
		ranks:   []rank{receiving(1), receiving(0).with(func(r *rank) { r.Moving = true })},
		summary: "its ranks make progress",
	}, {
		name:    "a ring of receives",
		ranks:   []rank{receiving(1), receiving(2), receiving(0)},
		summary: "The job is deadlocked: ranks 0-2 wait for each other.",
		finding: "Rank 0 waits for rank 1, which waits for rank 2, which waits for rank 0.",
		advice:  "Each of these ranks receives before it sends.",
	}, {
		name:    "two sends beside work",
		ranks:   []rank{sending(1, 0), sending(0, 0), busy(evidence.Computing)},
		summary: "Part of the job is deadlocked",
		finding: "Rank 0's MPI_Send of 1 MiB cannot end until the receive is posted.",
		advice:  "Post the receive first",
	}, {
		name:   "a barrier against a receive",
		ranks:  []rank{inBarrier(), receiving(0)},
		advice: "others have gone on to a collective",
	}, {
		name:    "a receive from itself",
		ranks:   []rank{receiving(0)},
		summary: "rank 0 waits for itself",
		advice:  "Check the rank that the call names.",
	}, {
		name:    "a peer that has finished",
		ranks:   []rank{receiving(1), at(evidence.Finalized)},
		summary: "rank 0 waits for rank 1, which has already reached MPI_Finalize.",
		advice:  "A call is missing on rank 1",
	}, {
		name:    "a wrong tag",
		ranks:   []rank{sending(1, 5), receiving(0)},
		finding: "rank 1 waits for tag 0, and rank 0 has sent it a message with tag 5.",
		advice:  "Make the send and the receive agree",
	}, {
		name:    "a wrong destination",
		ranks:   []rank{receiving(1), at(evidence.Finalized).havingSent(2, 0), at(evidence.Finalized)},
		finding: "has sent a message with that tag to rank 2, where it was never received.",
	}, {
		name:    "polls",
		ranks:   []rank{receiving(1).doubted(evidence.Polls), receiving(0)},
		summary: "The job looks deadlocked",
		finding: "This is not proven: rank 0 polls in a loop, and might give up.",
	}, {
		name:    "threads",
		ranks:   []rank{receiving(1).doubted(evidence.Threads), receiving(0).doubted(evidence.Threads)},
		finding: "ranks 0-1 have other threads",
	}, {
		name:    "no stacks",
		ranks:   []rank{receiving(1).doubted(evidence.Unchecked), receiving(0)},
		finding: "rank 0 has not had its stack looked at.",
	}, {
		name:    "a stale record",
		ranks:   []rank{receiving(1).doubted(evidence.Unconfirmed), receiving(0)},
		finding: "may be running other code",
	}, {
		name:    "bytes that move",
		ranks:   []rank{receiving(1).with(func(r *rank) { r.Network = evidence.NetworkBusy }), receiving(0)},
		finding: "rank 0 has data on its way",
	}, {
		name:    "a slow survey",
		ranks:   []rank{receiving(1).with(func(r *rank) { r.Still = time.Millisecond }), receiving(0)},
		finding: "Ask again in a moment.",
	}, {
		name:    "another collective",
		ranks:   []rank{inBarrier(), inBarrier(), inCollective("MPI_Allreduce", noRoot, 8)},
		summary: "rank 2 made a different call from the others, at collective #1 on MPI_COMM_WORLD.",
		finding: "Ranks 0-1 called MPI_Barrier. Rank 2 called MPI_Allreduce (8 bytes).",
		advice:  "the same collective calls, in the same order",
	}, {
		name:    "two roots",
		ranks:   []rank{inCollective("MPI_Bcast", 0, 8), inCollective("MPI_Bcast", 1, 8)},
		summary: "ranks 0-1 made different calls",
		finding: "Rank 1 called MPI_Bcast (root 1, 8 bytes).",
		advice:  "the same root",
	}, {
		name:    "a rank that computes",
		ranks:   []rank{receiving(1), busy(evidence.Computing)},
		summary: "The job waits for rank 1, which is computing. No rank has made progress in MPI for 60 s.",
		advice:  "the job is only slow",
	}, {
		name:   "a stopped rank",
		ranks:  []rank{inBarrier(), inBarrier(), inBarrier(), busy(evidence.Stopped)},
		advice: "Resume rank 3. On n1, run: kill -CONT 103",
	}, {
		name:   "a debugger",
		ranks:  []rank{receiving(1), busy(evidence.Debugged)},
		advice: "quit the debugger that is attached to rank 1",
	}, {
		name:    "stragglers of two kinds",
		ranks:   []rank{inBarrier(), busy(evidence.OnStdin), busy(evidence.Sleeping)},
		summary: "ranks 1-2, which are busy elsewhere",
		advice:  "It waits for input.",
	}, {
		name:    "a barrier that all have entered",
		ranks:   []rank{inBarrier(), inBarrier(), inBarrier()},
		summary: "suspect the network or the MPI library, not the program.",
		finding: "with the same call, root and size.",
		advice:  "Check the network between n0 and n1",
	}, {
		name:    "a rank that has run ahead",
		ranks:   []rank{inBarrier(), inBarrier(), at(evidence.InFinalize).with(haveMadeBarriers(3))},
		finding: "Some ranks are already at #3.",
		advice:  "--sync-collectives 1",
	}, {
		name:    "all in MPI_Finalize",
		ranks:   []rank{at(evidence.InFinalize), at(evidence.InFinalize)},
		summary: "The job is stuck in MPI_Finalize",
		advice:  "most likely safe to end the job",
	}, {
		name:    "a late start",
		ranks:   []rank{at(evidence.InInit), at(evidence.BeforeInit)},
		summary: "rank 0 waits in MPI_Init for rank 1, which has not called it.",
		advice:  "Look at what rank 1 does before MPI_Init",
	}, {
		name:    "all in MPI_Init",
		ranks:   []rank{at(evidence.InInit), at(evidence.InInit)},
		summary: "ranks 0-1 have not returned from it.",
		advice:  "may only be slow to start",
	}, {
		name:    "no recorder",
		ranks:   []rank{at(evidence.Running).with(unrecorded), at(evidence.InFinalize).with(unrecorded)},
		summary: "Every rank waits in MPI",
		finding: "has skipped a call that the others wait for. The candidates are a deadlock",
		advice:  "Run the job under rankrun with its recorder",
	}, {
		name:    "a rank that was not seen",
		ranks:   []rank{receiving(1), at("")},
		summary: "nothing is known of rank 1.",
		advice:  "Check that the hosts of those ranks are up",
	}} {
		t.Run(c.name, func(t *testing.T) {
			d := Of(snapshotOf(c.ranks...))
			expectPart(t, "summary", []string{d.Summary}, c.summary)
			expectPart(t, "findings", d.Findings, c.finding)
			expectPart(t, "advice", d.Advice, c.advice)
		})
	}
}

func haveMadeBarriers(count uint64) func(*rank) {
	return func(r *rank) {
		r.history = inBarrier().history
		r.history.Count = count
	}
}

func TestGroupsComeInTheOrderOfTheirRoles(t *testing.T) {
	d := Of(snapshotOf(busy(evidence.Computing), inBarrier(), receiving(3), receiving(2), receiving(2)))
	var got []string
	for _, g := range d.Groups {
		got = append(got, fmt.Sprintf("%s %v, %s: %s", g.Role, g.Ranks, g.Doing, g.Detail))
	}
	want := []string{
		"culprit 2-3, in MPI_Recv: for example, rank 2 waits for a message from rank 3, with tag 0",
		"waiting 1, in MPI_Barrier: collective #1 on MPI_COMM_WORLD",
		"waiting 4, in MPI_Recv: waits for a message from rank 2, with tag 0",
		"other 0, computing: ",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestMismatchThatTheJobSurvivedIsAWarning(t *testing.T) {
	withDigest := func(digest uint32) rank {
		return busy(evidence.Computing).with(func(r *rank) { r.history.Marks = []uint32{1, 1, 1, digest} })
	}
	d := Of(snapshotOf(withDigest(1), withDigest(2)))
	expectPart(t, "warnings", d.Warnings, "#5 to #8 on MPI_COMM_WORLD: rank 0 made one call; rank 1 made another.")
}

func TestNotesAboutHosts(t *testing.T) {
	s := snapshotOf(receiving(1), receiving(0), receiving(0), receiving(0))
	for i := range s.Hosts {
		h := &s.Hosts[i]
		h.CPUs = 1
		h.Library = "Open MPI 5"
		h.Gaps = []evidence.Gap{{Ranks: idset.Of(h.Ranks[0].Lo), Text: "no stack"}}
	}
	d := Of(s)
	expectPart(t, "notes", d.Notes, "2 ranks share 1 CPU on n0, and ranks share CPUs on 1 more host.")
	expectPart(t, "notes", d.Notes, "Ranks 0,2: no stack.")
	if d.Library != "Open MPI 5" {
		t.Errorf("the library is %q", d.Library)
	}
}

func TestHistoryFoldsRepeatsAndTranslatesPeers(t *testing.T) {
	split := evidence.Comm{ID: 2, MadeBy: "MPI_Comm_split", Size: 2}
	split.Members = []evidence.Members{{Ranks: idset.Of(1, 3), CommRanks: []int32{0, 1}}}
	send := evidence.Call{Op: evidence.Op{Call: "MPI_Send", Kind: evidence.Send, Comm: 2, Tag: 7, Bytes: 8}, Peer: 1}
	barrier := func(number uint64) evidence.Call {
		op := evidence.Op{Call: "MPI_Barrier", Kind: evidence.OfAll, Comm: worldID, Bytes: -1, Number: number}
		return evidence.Call{Op: op, Peer: evidence.Nobody}
	}
	got := History([]evidence.Call{barrier(1), barrier(2), send, send, barrier(3)}, 4, []evidence.Comm{split})
	want := []string{
		"MPI_Barrier #1-2",
		"MPI_Send 2 times (to rank 3, tag 7, 8 bytes, on the 2 ranks of MPI_Comm_split)",
		"MPI_Barrier #3",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestHostsWithCulpritsAreKept(t *testing.T) {
	hosts := Of(snapshotOf(inBarrier(), inBarrier(), busy(evidence.Computing))).HostsUpTo(1)
	if len(hosts) != 1 || hosts[0].Name != "n1" {
		t.Errorf("got %+v", hosts)
	}
}
