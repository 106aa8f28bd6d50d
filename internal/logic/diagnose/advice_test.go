package diagnose

import (
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

func line(function string, number int) evidence.Frame {
	return evidence.Frame{Function: function, File: "/src/a.c", Line: number, Module: "a"}
}

// through gives a rank a stack, whose innermost frame with a line is its location, or else its innermost.
func (r rank) through(stack ...evidence.Frame) rank {
	r.Stack = stack
	r.Location = stack[len(stack)-1]
	for _, f := range stack {
		if f.Line > 0 {
			r.Location = f
		}
	}
	return r
}

// reducing has made one MPI_Allreduce from each of some lines, through one wrapper. It still waits in the last.
func reducing(lines ...int) rank {
	r := inCollective("MPI_Allreduce", evidence.Nobody, 8)
	r.history.Count = uint64(len(lines))
	r.Posted[0].Number = r.history.Count
	for i, number := range lines {
		path := []evidence.Frame{line("main", number), line("sum", 3)}
		r.history.Paths = append(r.history.Paths, evidence.Path{Number: uint64(i + 1), Stack: path})
	}
	return r
}

func (r rank) thenFinalizing() rank {
	r.State = at(evidence.InFinalize).State
	r.Peers = nil
	return r
}

func (r rank) withOperators(operators ...string) rank {
	r.history.Runs = nil
	for i, operator := range operators {
		run := evidence.Run{From: uint64(i + 1), Call: "MPI_Allreduce", Root: evidence.Nobody, Bytes: 8}
		run.Operator = operator
		r.history.Runs = append(r.history.Runs, run)
	}
	return r
}

func (r rank) after(call string, kind evidence.Kind, peer int) rank {
	r.Recent = append(r.Recent, evidence.Call{Op: evidence.Op{Call: call, Kind: kind, Comm: worldID}, Peer: peer})
	return r
}

func awaitingIrecv(from int) rank {
	r := waitingIn(evidence.Op{Call: "MPI_Irecv", Kind: evidence.Receive}, from)
	r.Waits[0].Call = "MPI_Wait"
	return r
}

func (r rank) withUnstartedSend(offset, tag int) rank {
	send := evidence.Op{Call: "MPI_Send_init", Kind: evidence.Send, Comm: worldID, Tag: tag}
	r.Unstarted = []evidence.Unstarted{{Op: send, PeerOffset: offset}}
	return r
}

func blockedOn(activity evidence.Activity, kind evidence.ResourceKind, holder int) rank {
	r := busy(activity)
	r.Resource = evidence.Resource{Kind: kind, Name: "/data/x", Holder: holder}
	return r
}

func (r rank) locking(exclusive bool) rank {
	r.Locks = []evidence.Lock{{Window: 9, Exclusive: exclusive}}
	return r
}

func inCall(call string, window evidence.CommID) rank {
	r := at(evidence.Running)
	r.Waits = []evidence.Wait{{Call: call, Kind: evidence.ForAll, Untracked: true, Window: window}}
	return r
}

func inTwoCollectives(kinds ...string) rank {
	r := inBarrier()
	second := r.Posted[0]
	second.Number, second.Call = 2, kinds[0]
	r.Posted, r.Peers = append(r.Posted, second), append(r.Peers, evidence.Nobody)
	r.Waits = append(r.Waits, evidence.Wait{Call: kinds[1], Kind: evidence.ForAll, Ops: []int{1}})
	r.history.Count = 2
	return r
}

// Each piece of advice has one job that must get it, and a like job that must not.
func TestAdviceNeedsItsConditions(t *testing.T) {
	const noRoot = evidence.Nobody
	finished := at(evidence.InFinalize)
	hasSent := finished.after("MPI_Send", evidence.Send, 0)
	stripped := evidence.Frame{Function: "solve", Module: "libsolver.so", Offset: 16}
	packaged := evidence.Frame{Function: "solve", Module: "liblammps.so", Offset: 16, Packaged: true}
	script := evidence.Frame{Function: "<module>", File: "run.py", Line: 4}
	hdf5 := evidence.Frame{Function: "H5Fclose", Module: "libhdf5.so"}
	allreduce := evidence.Frame{Function: "allreduce", Module: evidence.Mpi4py}
	petsc := evidence.Frame{Function: "VecNorm", Module: "libpetsc.so"}
	sum := func(bytes int64) rank { return inCollective("MPI_Allreduce", noRoot, bytes) }
	sendsAfterIrecv := sending(1, 0).with(func(r *rank) {
		r.Posted = append(r.Posted, evidence.Op{Call: "MPI_Irecv", Kind: evidence.Receive, Comm: worldID, Tag: 5})
		r.Peers = append(r.Peers, 1)
	})
	for advice, c := range map[string]struct{ fits, fitsNot []rank }{
		"receives before it sends": {
			[]rank{receiving(1), receiving(0)},
			[]rank{awaitingIrecv(1), awaitingIrecv(0)},
		},
		"Post the receive first": {
			[]rank{sending(1, 0), sending(0, 0)},
			[]rank{sendsAfterIrecv, sending(0, 0)},
		},
		"Call MPI_Start": {
			[]rank{awaitingIrecv(1), awaitingIrecv(0).withUnstartedSend(-1, 0)},
			[]rank{awaitingIrecv(1), awaitingIrecv(0).withUnstartedSend(-1, 7)},
		},
		"Waiting for it does not start it": {
			[]rank{awaitingIrecv(1), awaitingIrecv(0).withUnstartedSend(-1, 0), finished},
			[]rank{awaitingIrecv(1), awaitingIrecv(0).withUnstartedSend(1, 0), finished},
		},
		"in different orders": {
			[]rank{receiving(1), inBarrier()},
			[]rank{receiving(1).through(script, allreduce), inBarrier()},
		},
		"what that loop waits for": {
			[]rank{inBarrier(), busy(evidence.Sleeping)},
			[]rank{inBarrier(), busy(evidence.Computing)},
		},
		"MPI_ANY_SOURCE takes": {
			[]rank{receiving(1).after("MPI_Recv", evidence.Receive, evidence.Any), hasSent, finished.havingSent(0, 0)},
			[]rank{receiving(1).after("MPI_Recv", evidence.Receive, 1), hasSent, finished.havingSent(0, 0)},
		},
		"Unlock the window on rank 0": {
			[]rank{inBarrier().locking(true), inCall("MPI_Win_lock", 9).locking(false)},
			[]rank{inBarrier().locking(false), inCall("MPI_Win_lock", 9).locking(false)},
		},
		"retry a bad copy": {
			[]rank{inBarrier(), inCall("MPI_Get", 0)},
			[]rank{inBarrier(), inCall("MPI_Neighbor_alltoall", 0)},
		},
		"each thread its own communicator": {
			[]rank{inTwoCollectives("MPI_Barrier", "MPI_Barrier"), inBarrier()},
			[]rank{inTwoCollectives("MPI_Ibarrier", "MPI_Wait"), inBarrier()},
		},
		"same count and type": {
			[]rank{sum(8).through(line("main", 5)), sum(4).through(line("main", 5))},
			[]rank{sum(8).through(line("main", 5)), sum(4).through(line("main", 9))},
		},
		"same operator and datatype": {
			[]rank{
				reducing(5, 6).withOperators("MPI_SUM", "MPI_SUM"),
				reducing(5).withOperators("MPI_MAX").thenFinalizing(),
			},
			[]rank{
				reducing(5, 6).withOperators("MPI_SUM", "MPI_MAX"),
				reducing(6).withOperators("MPI_MAX").thenFinalizing(),
			},
		},
		"ends the loop": {
			[]rank{reducing(5, 5, 5), reducing(5, 5).thenFinalizing()},
			[]rank{reducing(5, 6), reducing(6).thenFinalizing()},
		},
		"inside HDF5": {
			[]rank{sum(8).through(script, hdf5), inBarrier().through(script, hdf5)},
			[]rank{receiving(1).through(script, hdf5), receiving(0).through(script, hdf5)},
		},
		"inside PETSc": {
			[]rank{sum(8).through(script, petsc), inBarrier(), inBarrier()},
			[]rank{sum(8).through(script), inBarrier().through(script, petsc), inBarrier().through(script, petsc)},
		},
		"compile with -g": {
			[]rank{receiving(1).through(stripped), receiving(0).through(stripped)},
			[]rank{receiving(1).through(script, stripped), receiving(0).through(stripped)},
		},
		"debug symbols for liblammps.so": {
			[]rank{receiving(0).through(packaged)},
			[]rank{receiving(0).through(stripped)},
		},
		"Release the lock on rank 0": {
			[]rank{inBarrier(), blockedOn(evidence.OnLock, evidence.FileLock, 100)},
			[]rank{inBarrier(), blockedOn(evidence.OnLock, evidence.FileLock, 4711)},
		},
		"a lock that is never released": {
			[]rank{inBarrier(), busy(evidence.OnLock)},
			[]rank{inBarrier(), blockedOn(evidence.OnLock, evidence.FileLock, 0)},
		},
		"Check the file system": {
			[]rank{inBarrier(), blockedOn(evidence.InIO, evidence.File, 0)},
			[]rank{inBarrier(), blockedOn(evidence.InIO, evidence.NamedPipe, 0)},
		},
		"uses its other end": {
			[]rank{inBarrier(), blockedOn(evidence.InIO, evidence.NamedPipe, 0)},
			[]rank{inBarrier(), blockedOn(evidence.InIO, evidence.Socket, 0)},
		},
		"other end of that connection": {
			[]rank{inBarrier(), blockedOn(evidence.InIO, evidence.Socket, 0)},
			[]rank{inBarrier(), blockedOn(evidence.InIO, evidence.File, 0)},
		},
		"The ranks are at different places": {
			[]rank{stayingIn(evidence.InGloo, 5), stayingIn(evidence.InGloo, 9)},
			[]rank{stayingIn(evidence.InGloo, 5), stayingIn(evidence.InGloo, 5)},
		},
		"work on the GPU": {
			[]rank{stayingIn(evidence.OnGPU, 5), stayingIn(evidence.OnGPU, 5)},
			[]rank{stayingIn(evidence.OnGPU, 5), stayingIn(evidence.OnLock, 5)},
		},
		"holds those files": {
			[]rank{stayingIn(evidence.InIO, 5).onFile(), stayingIn(evidence.InIO, 5).onFile()},
			[]rank{stayingIn(evidence.InIO, 5).onFile(), stayingIn(evidence.InIO, 5)},
		},
		"that child process": {
			[]rank{inBarrier(), blockedOn(evidence.OnChild, evidence.Child, 0)},
			[]rank{inBarrier(), busy(evidence.Sleeping)},
		},
	} {
		gets := func(ranks []rank) bool {
			d := Of(snapshotOf(ranks...))
			return slices.ContainsFunc(d.Advice, func(text string) bool { return strings.Contains(text, advice) })
		}
		if !gets(c.fits) {
			t.Errorf("%q is lacking in %q", advice, Of(snapshotOf(c.fits...)).Advice)
		}
		if gets(c.fitsNot) {
			t.Errorf("%q is given where it does not fit", advice)
		}
	}
}

func TestASkippedCollectiveIsFoundBehindAWrapper(t *testing.T) {
	for name, c := range map[string]struct {
		makers, others []int
		finding        string // "" if the shift must not be claimed
	}{
		"the first":          {[]int{5, 6}, []int{6}, "ranks 0-1 called MPI_Allreduce from main (a.c:5)."},
		"within a loop":      {[]int{5, 6, 7, 5, 6}, []int{5, 6, 5, 6}, "#3 on MPI_COMM_WORLD, ranks 0-1 called"},
		"two at once":        {[]int{5, 6, 7}, []int{7}, "and then 1 further collective"},
		"lines of their own": {[]int{5, 6, 9}, []int{7, 8}, ""},
		"only the last":      {[]int{5, 6}, []int{5}, ""},
	} {
		d := Of(snapshotOf(reducing(c.makers...), reducing(c.makers...), reducing(c.others...).thenFinalizing()))
		findings := strings.Join(d.Findings, " ")
		isClaimed := strings.Contains(findings, "Rank 2 skipped that")
		if !d.Proven || d.Culprits.String() != "2" || isClaimed != (c.finding != "") {
			t.Errorf("%s: got %s %s", name, d.Summary, findings)
		}
		expectPart(t, name, d.Findings, c.finding)
	}
}

func TestAShiftBeforeTheRecordIsNotPutDownToALaterCall(t *testing.T) {
	forgetFirst := func(r *rank) { r.history.Paths = r.history.Paths[1:] }
	d := Of(snapshotOf(reducing(7, 5, 6, 5).with(forgetFirst), reducing(5, 6, 5).with(forgetFirst).thenFinalizing()))
	if strings.Contains(strings.Join(d.Findings, " "), "skipped that") {
		t.Errorf("got %q", d.Findings)
	}
}

func TestOtherOperatorsAloneAreNoDeadlock(t *testing.T) {
	d := Of(snapshotOf(reducing(5).withOperators("MPI_SUM"), reducing(5).withOperators("MPI_MAX")))
	if d.Proven || len(d.Warnings) != 1 || !strings.Contains(d.Warnings[0], "MPI_MAX") {
		t.Errorf("got %s %q", d.Summary, d.Warnings)
	}
}

func TestAMismatchIsNotSurvivedWhileARankStandsInIt(t *testing.T) {
	moving := func(r *rank) { r.Moving, r.Posted, r.Peers, r.Waits = true, nil, nil, nil }
	inBcast := inCollective("MPI_Bcast", 0, 4).doubted(evidence.Unconfirmed)
	if d := Of(snapshotOf(inBarrier().with(moving), inBcast)); len(d.Warnings) != 1 || d.Survived {
		t.Errorf("a rank is in the call, and got %+v", d)
	}
	if d := Of(snapshotOf(inBarrier().with(moving), inBcast.with(moving))); !d.Survived {
		t.Errorf("all have left the call, and got %+v", d)
	}
}

func TestGroupsAtOneWrapperAreToldApartByTheirCallers(t *testing.T) {
	wrapper := line("exchange", 3)
	library := evidence.Frame{Function: "VecScatterEnd", Module: "libpetsc.so"}
	d := Of(snapshotOf(
		receiving(1).through(line("main", 20), line("forces", 11), wrapper, library),
		receiving(0).through(line("main", 21), line("energy", 15), wrapper, library)))
	if len(d.Groups) != 2 || !slices.Equal(d.Groups[0].Callers, []string{"forces (a.c:11)", "main (a.c:20)"}) {
		t.Fatalf("got %+v", d.Groups)
	}
	if g := d.Groups[0]; g.Stack[0] != library || !slices.Equal(g.LibraryCalls, []string{"VecScatterEnd"}) {
		t.Errorf("got %+v", g)
	}
	expectPart(t, "findings", d.Findings, "rank 0 from forces (a.c:11), within main (a.c:20), and rank 1 from energy")
}
