package survey

// A rank's page has tables of communicators, channels and open requests, which are megabytes each when they are full.
// This file keeps a survey from holding those of all ranks at once.

import (
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// waitsOnly narrows a scope to what a rank's waits need. No communicator has the id 0, so that takes in no flows,
// but still has the channels read, from which it is told how many sends have followed an open one.
func waitsOnly(scope evidence.Scope) evidence.Scope {
	if scope.All || len(scope.Flows) > 0 {
		return evidence.Scope{Flows: []evidence.CommID{0}}
	}
	return evidence.Scope{}
}

// trim drops the tables that readTables reads again. It also drops the rank's open requests if there is no room for
// them, and the rank then waits for something unknown. It returns the room that is left.
func (l *look) trim(room int) int {
	l.Memberships, l.Flows, l.reading.Memberships, l.reading.Flows = nil, nil, nil, nil
	if len(l.Posted) <= room {
		return room - len(l.Posted)
	}
	l.Posted, l.Peers, l.reading.Posted, l.reading.Peers, l.trimmed = nil, nil, nil, nil, true
	for i := range l.reading.Waiters {
		l.reading.Waiters[i].Ops, l.reading.Waiters[i].Untracked = nil, true
	}
	l.Gaps = append(l.Gaps, "their host has so many open requests that theirs are left out")
	return room
}

// readTables reads the rank's communicators and flows. Each run of collectives gets as its Place only the address
// that it was called from, since few of them outlast the merge. locateRuns does the rest.
func (l *look) readTables(scope evidence.Scope) {
	if !l.Recorded {
		return
	}
	reading := l.page.Read(l.pulse, scope, func(address uint64) evidence.Frame { return evidence.Frame{Offset: address} })
	l.Memberships, l.Flows = reading.Memberships, reading.Flows
	if l.trimmed {
		l.Flows = nil
		for i := range l.Memberships {
			l.Memberships[i].History.Counted = false
		}
	}
}

// mergeInto hands over the rank's evidence, and frees its tables.
func (l *look) mergeInto(merger *evidence.Merger) {
	merger.Add(l.Rank)
	l.Memberships, l.Flows = nil, nil
}

// locateRuns turns the addresses that readTables has left in a host's runs into places in the source. Without a
// sampler, they get none.
func locateRuns(sampler *stack.Sampler, host *evidence.Host, looks []*look) {
	byRank := map[int]*stack.Process{}
	var processes []*stack.Process
	for _, l := range looks {
		if !l.reading.SelfReported { // a Go rank names the places itself
			byRank[l.Number] = stack.NewProcess(l.program, l.code)
			processes = append(processes, byRank[l.Number])
		}
	}
	eachRun := func(do func(*stack.Process, *evidence.Run)) {
		for _, comm := range host.Comms {
			for _, members := range comm.Members {
				p := byRank[members.Ranks[0].Lo]
				for i := 0; p != nil && i < len(members.Runs); i++ {
					do(p, &members.Runs[i])
				}
			}
		}
	}
	if sampler != nil {
		eachRun(func(p *stack.Process, run *evidence.Run) { p.Locations[run.Location.Offset] = evidence.Frame{} })
		sampler.Sample(processes)
	}
	eachRun(func(p *stack.Process, run *evidence.Run) { run.Location = p.Locations[run.Location.Offset] })
}
