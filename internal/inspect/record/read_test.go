package record

import (
	"reflect"
	"slices"
	"testing"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// readStill reads all of a page whose rank makes no progress.
func readStill(t *testing.T, l *pageLayout) Reading {
	page := l.open(t)
	return page.Read(page.Counters(), evidence.Scope{All: true}, nil)
}

func TestConstantsAgreeWithEvidence(t *testing.T) {
	if wildcard != evidence.Any || nobody != evidence.Nobody || tagBuckets != evidence.Buckets {
		t.Error("gen/page.go and package evidence disagree")
	}
}

func TestKindOfEachOperation(t *testing.T) {
	const own, other = 1, 2
	for _, c := range []struct {
		call  call
		split int32
		want  evidence.Kind
	}{
		{call: sendCall("MPI_Send", other, 0), want: evidence.Send},
		{call: sendCall("MPI_Ssend", other, 0), want: evidence.Synchronous},
		{call: sendCall("MPI_Bsend", other, 0), want: evidence.Buffered},
		{call: receiveCall("MPI_Recv", wildcard, 0), want: evidence.Receive},
		{call: receiveCall("MPI_Probe", other, 0), want: evidence.Probe},
		{call: collectiveCall("MPI_Barrier", nobody, -1), want: evidence.OfAll},
		{call: collectiveCall("MPI_Barrier", nobody, -1), split: 2, want: evidence.OfSome},
		{call: collectiveCall("MPI_Ibarrier", nobody, -1), want: evidence.OfAll},
		{call: collectiveCall("MPI_Comm_split", nobody, -1), want: evidence.OfAll},
		{call: collectiveCall("MPI_Comm_dup", nobody, -1), want: evidence.OfSome},
		{call: collectiveCall("MPI_Allreduce", nobody, 8), want: evidence.OfAll},
		{call: collectiveCall("MPI_Allreduce", nobody, 0), want: evidence.OfSome},
		{call: collectiveCall("MPI_Allreduce", nobody, -1), want: evidence.OfSome},
		{call: collectiveCall("MPI_Bcast", own, 8), want: evidence.OfSome},
		{call: collectiveCall("MPI_Bcast", other, 8), want: evidence.OfRoot},
		{call: collectiveCall("MPI_Reduce", own, 8), want: evidence.OfAll},
		{call: collectiveCall("MPI_Reduce", other, 8), want: evidence.OfSome},
		{call: collectiveCall("MPI_File_sync", nobody, -1), want: evidence.OfFile},
		{call: collectiveCall("MPI_Intercomm_create", nobody, -1), want: evidence.OfTwoGroups},
	} {
		r := &reader{initCount: 1, comms: []comm{worldSlot: {id: 1, size: 4, rank: own, split: c.split}}}
		if got := r.operations(c.call); len(got) != 1 || got[0].Kind != c.want {
			t.Errorf("%+v with split %d is %+v, not one %q", c.call, c.split, got, c.want)
		}
	}
}

func TestWhatAThreadWaitsFor(t *testing.T) {
	unknownComm := receiveCall("MPI_Recv", 0, 0)
	unknownComm.comm = 0
	exchange := sendCall("MPI_Sendrecv", 0, 0)
	exchange.source = 2
	for _, c := range []struct {
		call   call
		want   evidence.Wait
		fileIO bool
	}{
		{call: exchange, want: evidence.Wait{Kind: evidence.ForAll, Ops: []int{0, 1}}},
		{call: unknownComm, want: evidence.Wait{Kind: evidence.ForAll, Untracked: true}},
		{call: sendCall("MPI_Isend", 0, 0), want: evidence.Wait{Kind: evidence.ForAll, Untracked: true}},
		{call: plainCall("MPI_Waitany"), want: evidence.Wait{Kind: evidence.ForAny}},
		{call: plainCall("MPI_Comm_accept"), want: evidence.Wait{Kind: evidence.ForOutsiders, Untracked: true}},
		{call: plainCall("MPI_File_read"), want: evidence.Wait{Kind: evidence.ForFile, Untracked: true}, fileIO: true},
		{call: call{op: 9999}, want: evidence.Wait{Kind: evidence.ForAll, Untracked: true}},
	} {
		l := runningPage(4, 1)
		l.block(7, c.call)
		c.want.Call = signatureOf(int(c.call.op)).name
		want := []Waiter{{Wait: c.want, Tid: 7, FileIO: c.fileIO}}
		if got := readStill(t, l).Waiters; !reflect.DeepEqual(got, want) {
			t.Errorf("the waiters are %+v, not %+v", got, want)
		}
	}
}

func TestRequestsBelongOnlyToTheWaitThatLasts(t *testing.T) {
	l := runningPage(4, 1)
	wait, earlier, later := plainCall("MPI_Wait"), sendCall("MPI_Isend", 2, 9), receiveCall("MPI_Irecv", 3, 0)
	earlier.order, later.order, wait.order = 1, 2, 5
	earlier.number = 1
	l.block(7, wait)
	l.addRequest(request{call: later, state: requestActive, waiter: 1, waitedAt: wait.order})
	l.addRequest(request{call: earlier, state: requestActive, waiter: 1, waitedAt: 3})
	l.addRequest(request{call: earlier, state: requestIdle})
	l.channels[0] = channel{comm: worldSlot, peer: 2, bucket: 9 % tagBuckets, sent: tally{count: 3}}
	l.head.channelSlots = 1

	r := readStill(t, l)
	if !slices.Equal(r.Peers, []int32{2, 3}) || !slices.Equal(r.Waiters[0].Ops, []int{1}) {
		t.Fatalf("the peers are %v, and the wait is for %v", r.Peers, r.Waiters[0].Ops)
	}
	if r.Posted[0].Later != 2 {
		t.Errorf("%d sends have followed the open one, not 2", r.Posted[0].Later)
	}
}

func TestPollsCountUntilTheNextProgress(t *testing.T) {
	l := runningPage(4, 1)
	probe := receiveCall("MPI_Iprobe", 2, 0)
	l.threads[0] = thread{polls: 5, polledAt: l.head.steps, lastPoll: probe, probeCount: 1}
	l.threads[0].probes[0] = probe
	l.head.threadSlots = 1
	if r := readStill(t, l); len(r.Waiters) != 1 || !r.Waiters[0].Polls || r.Posted[0].Kind != evidence.Probe {
		t.Errorf("the waiters are %+v, and %+v is posted", r.Waiters, r.Posted)
	}
	l.head.steps++
	if waiters := l.open(t).Waiters(); len(waiters) != 0 {
		t.Errorf("after progress, the waiters are %+v", waiters)
	}
}

func TestMessagesAreCountedOnlyIfNoneCanBeMissing(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*pageLayout)
		counted bool
	}{
		"all is on record":          {func(*pageLayout) {}, true},
		"the page is lossy":         {func(l *pageLayout) { l.head.lossy = 1 }, false},
		"the communicator is lossy": {func(l *pageLayout) { l.comms[worldSlot].lossy = 1 }, false},
		"the rank has moved":        {func(l *pageLayout) { l.head.steps++ }, false},
		"a request is cancelled": {func(l *pageLayout) {
			l.addRequest(request{call: receiveCall("MPI_Irecv", 0, 0), state: requestCancelled})
		}, false},
	} {
		l := runningPage(4, 1)
		l.channels[0] = channel{comm: worldSlot, peer: 2, sent: tally{count: 3}, received: tally{count: 1}}
		l.head.channelSlots = 1
		before := Counters{Steps: l.head.steps}
		c.change(l)
		var want []evidence.Flow
		if c.counted {
			want = []evidence.Flow{
				{Channel: evidence.Channel{Comm: 1, From: 1, To: 2}, Tally: evidence.Tally{Count: 3}},
				{Channel: evidence.Channel{Comm: 1, From: 2, To: 1}, Tally: evidence.Tally{Count: -1}},
			}
		}
		r := l.open(t).Read(before, evidence.Scope{All: true}, nil)
		if r.Memberships[0].History.Counted != c.counted || !slices.Equal(r.Flows, want) {
			t.Errorf("%s: the world is %+v, with the flows %v", name, r.Memberships[0].History, r.Flows)
		}
	}
}

func TestSelfReport(t *testing.T) {
	r := pageOf(t, goPageParts(selfReports(t)[0])).Read(Counters{}, evidence.Scope{All: true}, nil)
	if !r.SelfReported || r.Stage != evidence.Running || !slices.Equal(r.Waiters[0].Ops, []int{0}) {
		t.Errorf("the reading is %+v", r)
	}
	if m := r.Memberships[0]; m.CommRank != 1 || m.History.Count != 1 || !m.History.Counted {
		t.Errorf("the world is %+v", m)
	}
	if f := r.Flows[0]; f.Bucket != 3 || f.Tally != (evidence.Tally{Count: 1, Sum: 3, Squares: 9}) {
		t.Errorf("the flow is %+v", f)
	}
}

func TestLibraryName(t *testing.T) {
	for version, want := range map[string]string{
		"Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4": "Open MPI 4.1.4",
		"MPICH Version:\t4.0.2\nMPICH Release date:\tThu":        "MPICH 4.0.2",
		"odd \xff": "odd ?",
	} {
		if got := libraryName(version); got != want {
			t.Errorf("%q gave %q", version, got)
		}
	}
}
