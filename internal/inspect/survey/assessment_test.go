package survey

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

var (
	inRecv     = record.Waiter{Wait: evidence.Wait{Call: "MPI_Recv"}, Tid: 1}
	inFileRead = record.Waiter{Wait: evidence.Wait{Call: "MPI_File_read"}, Tid: 1, FileIO: true}
	inTest     = record.Waiter{Wait: evidence.Wait{Call: "MPI_Test"}, Tid: 1, Polls: true}
)

// recorded returns a running rank of one thread, which has had the chance to go on.
func recorded(waiters ...record.Waiter) *assessment {
	a := &assessment{reading: record.Reading{Waiters: waiters}}
	a.Stage, a.Recorded = evidence.Running, true
	a.premises = premises{reading: a.reading, waiters: waiters, threads: []int{1}, hadChance: true}
	return a
}

func unrecorded() *assessment {
	a := recorded()
	a.Recorded = false
	return a
}

func (a *assessment) at(stage evidence.Stage) *assessment {
	a.Stage = stage
	return a
}

func (a *assessment) killed() *assessment {
	a.ended = true
	return a
}

// busyBetweenPolls makes the rank one whose polls do not count as a wait.
func (a *assessment) busyBetweenPolls() *assessment {
	a.premises.waiters = a.waiters(time.Minute)
	return a
}

// outcome gives the stage, the activity, the calls that the rank waits in, and the doubt. A wait for something unknown
// has a question mark.
func (a *assessment) outcome() string {
	var calls []string
	for _, w := range a.Waits {
		if w.Untracked {
			w.Call += "?"
		}
		calls = append(calls, w.Call)
	}
	return fmt.Sprintf("%s|%s|%v|%s", a.Stage, a.Activity, calls, a.Doubt)
}

func TestJudgeThreads(t *testing.T) {
	for _, c := range []struct {
		rank   *assessment
		states threadStates
		want   string
	}{
		{recorded(inRecv), threadStates{evidence.Computing, false}, "running||[MPI_Recv]|unchecked"},
		{recorded(inRecv), threadStates{evidence.InIO, false}, "running||[MPI_Recv]|unchecked"},
		{recorded(inRecv), threadStates{evidence.Stopped, true}, "running|stopped|[MPI_Recv]|unchecked"},
		{recorded(inRecv), threadStates{evidence.Sleeping, true}, "running|computing|[]|unchecked"},
		{recorded(inFileRead), threadStates{evidence.InIO, false}, "running|waiting for I/O|[MPI_File_read]|unchecked"},
		{recorded(inTest), threadStates{evidence.Computing, false}, "running||[MPI_Test]|polls"},
		{recorded(inTest).busyBetweenPolls(), threadStates{evidence.Computing, false}, "running|computing|[]|"},
		{recorded().at(evidence.InFinalize), threadStates{evidence.Sleeping, false}, "in MPI_Finalize||[]|unseen"},
		{recorded(), threadStates{evidence.OnLock, true}, "running|computing|[]|"},
		{recorded(), threadStates{evidence.OnLock, false}, "running|waiting for a lock or a thread|[]|"},
		{recorded().killed(), threadStates{}, "running|busy outside MPI|[]|"},
		{recorded(inRecv).killed(), threadStates{}, "running||[MPI_Recv]|unchecked"},
	} {
		c.rank.judgeThreads(c.states)
		if got := c.rank.outcome(); got != c.want {
			t.Errorf("with %+v, the rank is %q, not %q", c.states, got, c.want)
		}
	}
}

func TestStackWinsOverTheRecord(t *testing.T) {
	in := func(call string) stack.View { return stack.View{InMPI: true, Complete: true, Call: call} }
	confirming := stack.View{InMPI: true, Complete: true, InRecordedCall: true, OnlyLibrary: true}
	callback := stack.View{InMPI: true, Callback: true, Call: "MPI_Reduce"}
	for _, c := range []struct {
		name string
		rank *assessment
		view stack.View
		want string
	}{
		{"both agree", recorded(inRecv), confirming, "running||[MPI_Recv]|"},
		{"it has jumped out", recorded(inRecv), stack.View{Complete: true}, "running|sleeping|[]|unconfirmed"},
		{"its stack is cut short", recorded(inRecv), stack.View{}, "running||[MPI_Recv]|unconfirmed"},
		{"it is in another call", recorded(inRecv), in("MPI_Win_sync"), "running||[MPI_Win_sync?]|unconfirmed"},
		{"it is between polls", recorded(inTest), stack.View{Complete: true}, "running||[MPI_Test]|polls"},
		{"it polls now and then", recorded(inTest).busyBetweenPolls(), in("MPI_Test"), "running|computing|[]|"},
		{"it was killed", recorded(inRecv).killed(), stack.View{Complete: true}, "running||[MPI_Recv]|"},
		{"no record, in a call", unrecorded(), in("MPI_Recv"), "running||[MPI_Recv?]|"},
		{"no record, in a nameless call", unrecorded(), in(""), "running||[an MPI call?]|"},
		{"no record, in a local call", unrecorded(), in("MPI_Type_commit"), "running|computing|[]|"},
		{"no record, asking", unrecorded(), in("MPI_Initialized"), "running|computing|[]|"},
		{"no record, starting", unrecorded(), in("MPI_Init_thread"), "in MPI_Init||[]|"},
		{"no record, ending", unrecorded(), in("MPI_Finalize"), "in MPI_Finalize||[]|"},
		{"in a callback", unrecorded(), callback, "running|" + string(evidence.Callback) + "|[MPI_Reduce?]|"},
	} {
		c.rank.judgeThreads(threadStates{activity: evidence.Computing})
		c.rank.confirmByStacks([]*stack.Thread{{View: c.view}})
		c.rank.applyView(c.view, evidence.Sleeping)
		if got := c.rank.outcome(); got != c.want {
			t.Errorf("%s: the rank is %q, not %q", c.name, got, c.want)
		}
	}
}

func TestSelfReportIsInDoubtUnlessOnlyAMessageCanEndTheWait(t *testing.T) {
	waiting := []record.Waiter{inRecv}
	for _, c := range []struct {
		report record.Reading
		main   evidence.Activity
		want   string
	}{
		{record.Reading{Waiters: waiting}, evidence.OnLock, "running||[MPI_Recv]|goroutines"},
		{record.Reading{Waiters: waiting, OnlyMPI: true}, evidence.OnLock, "running||[MPI_Recv]|"},
		{record.Reading{Waiters: waiting, OnlyMPI: true}, evidence.Stopped, "running|stopped|[MPI_Recv]|starved"},
		{record.Reading{Waiters: waiting, Polling: true}, evidence.OnLock, "running||[MPI_Recv]|polls"},
		{record.Reading{Waiters: waiting}, evidence.Stopped, "running|stopped|[MPI_Recv]|goroutines"},
		{record.Reading{Activity: evidence.Sleeping}, evidence.OnLock, "running|sleeping|[]|goroutines"},
		{record.Reading{}, evidence.OnLock, "running|computing|[]|goroutines"},
	} {
		a := recorded()
		a.reading = c.report
		a.judgeSelfReport(c.main, c.main != evidence.Stopped)
		if got := a.outcome(); got != c.want {
			t.Errorf("the rank is %q, not %q", got, c.want)
		}
	}
}

func TestChooseThread(t *testing.T) {
	thread := func(tid int, v stack.View) *stack.Thread {
		return &stack.Thread{Request: stack.Request{Tid: tid}, View: v}
	}
	own := evidence.Frame{Function: "solve"}
	stacks := []*stack.Thread{
		{Err: errors.ErrUnsupported},
		thread(2, stack.View{InMPI: true}),
		thread(3, stack.View{InMPI: true, Call: "MPI_Recv"}),
		thread(4, stack.View{Location: own}),
	}
	team := []*stack.Thread{
		thread(1, stack.View{Location: own, AwaitsThreads: true}),
		thread(2, stack.View{Location: own, IdleWorker: true}),
		thread(3, stack.View{Location: own, AwaitsThreads: true}),
		thread(4, stack.View{Location: own}),
	}
	for name, c := range map[string]struct {
		rank    *assessment
		stacks  []*stack.Thread
		running []int
		want    int
	}{
		"one that computes":               {recorded(), stacks, []int{3, 4}, 4},
		"else the first":                  {recorded(), stacks, nil, 2},
		"with no record, one in a call":   {unrecorded(), stacks, nil, 3},
		"the one that its team waits for": {recorded(), team, nil, 4},
		"not one that spins at a barrier": {recorded(), team, []int{1, 2, 3}, 4},
		"the first, if no other has work": {recorded(), team[:3], nil, 1},
	} {
		if chosen, _ := c.rank.chooseThread(c.stacks, c.running); chosen.Tid != c.want {
			t.Errorf("%s: thread %d is chosen, not %d", name, chosen.Tid, c.want)
		}
	}
	if _, ok := recorded().chooseThread(stacks[:1], nil); ok {
		t.Error("a thread without a stack is chosen")
	}
}

func TestJudgeMotion(t *testing.T) {
	now := time.Unix(1000, 0)
	secondAgo := now.Add(-time.Second)
	for _, c := range []struct {
		name   string
		rank   *assessment
		still  time.Duration
		last   sample
		moving bool
	}{
		{"recent progress", recorded(inRecv), time.Second, sample{}, true},
		{"no progress", recorded(inRecv), evidence.BlockedAfter, sample{}, false},
		{"never sampled", unrecorded(), time.Hour, sample{}, true},
		{"never seen to move", unrecorded(), 0, sample{since: secondAgo}, false},
		{"seen to move lately", unrecorded(), 0, sample{since: secondAgo, moves: 1}, true},
		{"seen to move long ago", unrecorded(), 0, sample{since: now.Add(-time.Minute), moves: 1}, false},
		{"not yet in MPI", unrecorded().at(evidence.BeforeInit), 0, sample{}, false},
	} {
		a := c.rank
		a.Memberships = []evidence.Membership{{History: evidence.Members{Counted: true}}}
		a.judgeMotion(c.still, c.last, now)
		if a.Moving != c.moving || a.Memberships[0].History.Counted == c.moving {
			t.Errorf("%s: moving is %t, and the counts are %+v", c.name, a.Moving, a.Memberships[0].History)
		}
	}
}
