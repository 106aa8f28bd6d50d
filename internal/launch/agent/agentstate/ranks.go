package agentstate

import (
	"maps"
	"slices"
	"syscall"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file follows each rank from its start until its exit has been reported.

// A rankState is a step in a rank's life. The states follow each other in this order.
type rankState int

const (
	unstarted   rankState = iota
	exitedEarly           // its exit has overtaken RankStarted; such a rank is never in the state running
	running
	draining   // it has exited, but its last request, such as MPI_Abort or MPI_Finalize, may still be unread
	inspecting // it awaits ExitInspected
)

// A rank is one process of the job on this host.
type rank struct {
	state     rankState
	app       int
	multiHost bool // its world has several hosts
	pid       int

	status syscall.WaitStatus // once it has exited
	conns  []ConnID           // while it is draining: those that are still open
	exit   *msg.Exited        // while it is being inspected
}

// A rankTable holds the ranks whose exit is not yet reported.
type rankTable struct {
	out      *queue
	hostname string
	wireup   *wireup
	arrivals *arrivals
	ranks    map[jobinfo.Proc]*rank
}

func newRankTable(out *queue, hostname string, wireup *wireup, arrivals *arrivals) *rankTable {
	return &rankTable{out: out, hostname: hostname, wireup: wireup, arrivals: arrivals, ranks: map[jobinfo.Proc]*rank{}}
}

func (t *rankTable) add(launch *msg.Launch) {
	for _, assignment := range launch.Ranks {
		proc := jobinfo.Proc{World: launch.World.ID, Rank: assignment.Rank}
		t.ranks[proc] = &rank{app: assignment.App, multiHost: launch.World.Hosts > 1}
	}
}

// forget drops the ranks of an ended world that were never started.
func (t *rankTable) forget(world int) {
	maps.DeleteFunc(t.ranks, func(proc jobinfo.Proc, _ *rank) bool { return proc.World == world })
}

// find returns a rank if it is in one of the given states, and otherwise nil.
func (t *rankTable) find(proc jobinfo.Proc, states ...rankState) *rank {
	if r := t.ranks[proc]; r != nil && slices.Contains(states, r.state) {
		return r
	}
	return nil
}

func (t *rankTable) started(e RankStarted) {
	r := t.find(e.Proc, unstarted, exitedEarly)
	if r == nil {
		return
	}
	r.pid = e.Pid
	t.wireup.openPMI(e)
	if r.state == exitedEarly {
		t.drain(e.Proc, r)
	} else {
		r.state = running
	}
}

// stopped explains a stop that the terminal has caused. The user has asked for any other.
func (t *rankTable) stopped(e RankStopped) {
	if e.Signal == syscall.SIGTTIN || e.Signal == syscall.SIGTTOU {
		t.out.notice("%v on %s has stopped, because it uses the terminal itself, as a password prompt does\n"+
			"Ranks can use only stdin, stdout and stderr.", e.Proc, t.hostname)
	}
}

func (t *rankTable) exited(e RankExited) {
	r := t.find(e.Proc, unstarted, running)
	if r == nil {
		return
	}
	r.status = e.Status
	if r.state == unstarted {
		r.state = exitedEarly
	} else {
		t.drain(e.Proc, r)
	}
}

// drain has the connections of an exited rank read to their end, so that the report of its exit follows all of its
// requests and names the stage that it really reached.
func (t *rankTable) drain(proc jobinfo.Proc, r *rank) {
	r.state = draining
	t.out.add(ReleaseCores{Proc: proc})
	r.conns = t.wireup.connectionsOf(proc)
	for _, conn := range r.conns {
		t.out.add(Drain{Conn: conn})
	}
	t.inspectIfDrained(proc, r)
}

// disconnected notes the end of a connection. closed is nil if none has ended.
func (t *rankTable) disconnected(closed *connection) {
	if closed == nil {
		return
	}
	if r := t.find(closed.proc, draining); r != nil {
		r.conns = slices.DeleteFunc(r.conns, func(conn ConnID) bool { return conn == closed.id })
		t.inspectIfDrained(closed.proc, r)
	}
}

func (t *rankTable) inspectIfDrained(proc jobinfo.Proc, r *rank) {
	if len(r.conns) > 0 {
		return
	}
	store := t.wireup.store
	store.Ended(proc)
	r.state = inspecting
	r.exit = &msg.Exited{
		Proc:      proc,
		Status:    r.status,
		Stage:     store.Stage(proc),
		InitCount: store.InitCount(proc),
		Library:   t.arrivals.library(proc.World),
	}
	// An MPI program that succeeds without connecting has run as a world of its own. The launcher warns of that.
	mayBeSingleton := r.status == 0 && r.exit.InitCount == 0
	t.out.add(InspectExit{
		Proc:        proc,
		Status:      r.status,
		Stage:       r.exit.Stage,
		ReadLinkage: mayBeSingleton && r.exit.Library.Path == "",
	})
}

// sendExit tells the launcher of a rank's exit, and forgets the rank.
func (t *rankTable) sendExit(e ExitInspected) {
	r := t.find(e.Proc, inspecting)
	if r == nil {
		return
	}
	delete(t.ranks, e.Proc)
	if e.LinkedLibrary != "" {
		r.exit.Library.Path = e.LinkedLibrary
	}
	if e.HasFinalized {
		r.exit.Stage = jobinfo.Finalized
	}
	r.exit.ShmIsLow = e.ShmIsLow
	r.exit.Failure = e.Failure
	r.exit.LastCalls = e.LastCalls
	r.exit.Comms = e.Comms
	t.out.send(r.exit)
}

// checkVanished reports a rank whose MPI program has gone without MPI_Finalize, while its wrapper still runs.
func (t *rankTable) checkVanished(proc jobinfo.Proc) {
	if t.find(proc, running) != nil && t.wireup.leftUnfinalized(proc) {
		t.out.send(&msg.Vanished{Proc: proc})
	}
}

// identifyLibrary looks at the host's first rank to call MPI_Init, which has loaded its MPI library by then.
// The launcher compares the builds across hosts, so a job on one host has no need of it.
func (t *rankTable) identifyLibrary(first *msg.Initialized) {
	r := t.find(first.Proc, running)
	if r != nil && r.multiHost && first.Proc.World == jobinfo.FirstWorld && first.InitCount == 1 {
		t.out.add(IdentifyLibrary{App: r.app, Pid: r.pid})
	}
}

// signal sends sig to each running rank's process group, which includes the program behind a wrapper.
func (t *rankTable) signal(sig syscall.Signal) {
	var pids []int
	for _, r := range t.ranks {
		if r.state == running {
			pids = append(pids, r.pid)
		}
	}
	if len(pids) > 0 {
		slices.Sort(pids)
		t.out.add(SignalGroups{Signal: sig, Pids: pids})
	}
}

// interruptDebuggers signals only the debuggers themselves, which then stop their programs.
func (t *rankTable) interruptDebuggers(ranks idset.Set) {
	var pids []int
	for proc, r := range t.ranks {
		if r.state == running && proc.World == jobinfo.FirstWorld && ranks.Has(proc.Rank) {
			pids = append(pids, r.pid)
		}
	}
	if len(pids) > 0 {
		slices.Sort(pids)
		t.out.add(SignalProcesses{Signal: syscall.SIGINT, Pids: pids})
	}
}

func (t *rankTable) stages() Stages {
	stages := Stages{}
	for proc, r := range t.ranks {
		if r.state == running {
			stages[proc] = t.wireup.store.Stage(proc)
		}
	}
	return stages
}

// lateRanks returns the running ranks of a world that have not called MPI_Init.
func (t *rankTable) lateRanks(world int) lateRanks {
	found := lateRanks{pids: map[int]int{}}
	for proc, r := range t.ranks {
		if proc.World != world || r.state != running {
			continue
		}
		if t.wireup.store.InitCount(proc) == 0 {
			found.pids[proc.Rank] = r.pid
		} else {
			found.othersArrived = true
		}
	}
	return found
}

func (t *rankTable) noneRunning() bool {
	for _, r := range t.ranks {
		if r.state == running {
			return false
		}
	}
	return true
}

// allExitsSent reports whether the launcher has been told of the exit of every rank that was started.
func (t *rankTable) allExitsSent() bool {
	for _, r := range t.ranks {
		if r.state != unstarted {
			return false
		}
	}
	return true
}
