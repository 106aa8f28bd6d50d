package survey

import (
	"sync"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file finds where in the source the calls on record were made. That needs no ptrace, and no living rank.
//
// When a page is read, each location is only an address. Before the evidence leaves the host, every one of those is
// replaced by the user's frame there, or by nothing.

// keepAddress is the record.Locator that leaves the work for later.
func keepAddress(address uint64) evidence.Frame { return evidence.Frame{Offset: address} }

// callSites returns the locations in a rank's state and in its recent calls.
func (r *surveyedRank) callSites() (sites []*evidence.Frame) {
	if r.isSelfReported() {
		return nil
	}
	for i := range r.Recent {
		sites = append(sites, &r.Recent[i].Location)
	}
	for i := range r.Unstarted {
		sites = append(sites, &r.Unstarted[i].Location)
	}
	for i := range r.Locks {
		sites = append(sites, &r.Locks[i].Location)
	}
	for i := range r.Posted {
		sites = append(sites, &r.Posted[i].Location)
	}
	return sites
}

// locateCallers looks up the addresses of the ranks' waits and of their callSites.
func locateCallers(sampler *stack.Sampler, ranks []*surveyedRank) {
	processes := make([]*stack.Process, len(ranks))
	for i, r := range ranks {
		processes[i] = stack.NewProcess(r.program, r.watched.code)
		for _, waiter := range r.currentWaiters() {
			processes[i].Locations[waiter.Caller] = evidence.Frame{}
		}
		for _, site := range r.callSites() {
			if site.Offset != 0 && !r.Moving {
				processes[i].Locations[site.Offset] = evidence.Frame{}
			}
		}
		r.callers = processes[i].Locations
		if r.isRecalled && r.watched.earlier.stack.PC != 0 {
			processes[i].Past = []stack.PastStack{r.watched.earlier.stack}
		}
	}
	sampler.Sample(processes)
	for i, r := range ranks {
		if gap := processes[i].Gap; gap != "" {
			r.Gaps = append(r.Gaps, gap)
		}
		for _, past := range processes[i].Past {
			r.earlierCallers = past.Callers
		}
	}
}

// fillInCallSites puts in what locateCallers has found. Past a limit it leaves locations out, to keep a report small.
func (r *surveyedRank) fillInCallSites() {
	const maxLocated = 256
	for i, site := range r.callSites() {
		if i < maxLocated {
			*site = r.callers[site.Offset]
		} else {
			*site = evidence.Frame{}
		}
	}
}

// A historyLookup is what is to be found out about the histories whose first rank is one process.
type historyLookup struct {
	*placeLookup
	copies func() []record.StackCopy // reads the page at its first call, since few ranks are a history's first
	sites  []*evidence.Frame
	paths  []*evidence.Path // one for each of process.Past
}

// locateCollectives does the same for a host's communicators and runs, and finds the call paths of their latest
// collectives. The addresses of ranks that were merged are those of the first. If sampler is nil, it only clears them.
func locateCollectives(sampler *stack.Sampler, host *evidence.Host, ranks []*surveyedRank) {
	lookups := map[int]*historyLookup{}
	var processes []*stack.Process
	for _, r := range ranks {
		if !r.Recorded || r.isSelfReported() { // A rank of the Go package has given the locations itself.
			continue
		}
		l := &historyLookup{placeLookup: newPlaceLookup(r.program, &r.watched)}
		l.copies = func() []record.StackCopy { return nil }
		if sampler != nil && !r.Moving {
			l.copies = sync.OnceValue(r.watched.page.StackCopies)
		}
		lookups[r.Number] = l
		processes = append(processes, l.process)
	}
	for c := range host.Comms {
		comm := &host.Comms[c]
		for m := range comm.Members {
			if l := lookups[comm.Members[m].Ranks[0].Lo]; l != nil {
				l.add(comm, m)
			}
		}
	}
	if sampler != nil {
		sampler.Sample(processes)
	}
	for _, l := range lookups {
		l.fillIn()
	}
}

// add asks for the locations in one of a communicator's Members.
func (l *historyLookup) add(comm *evidence.Comm, index int) {
	members := &comm.Members[index]
	if index == 0 {
		l.addSite(&comm.MadeAt)
	}
	for i := range members.Runs {
		l.addSite(&members.Runs[i].Location)
	}
	for _, c := range l.copies() {
		if c.Comm == comm.ID && c.Number <= members.Count {
			members.Paths = append(members.Paths, evidence.Path{Number: c.Number})
			l.process.Past = append(l.process.Past, stack.PastStack{PC: c.PC, SP: c.SP, FP: c.FP, Top: c.Top})
		}
	}
	for i := range members.Paths {
		l.paths = append(l.paths, &members.Paths[i])
	}
}

func (l *historyLookup) addSite(site *evidence.Frame) {
	if site.Offset != 0 {
		l.sites = append(l.sites, site)
		l.process.Locations[site.Offset] = evidence.Frame{}
	}
}

func (l *historyLookup) fillIn() {
	for _, site := range l.sites {
		*site = l.frameAt(site.Offset)
	}
	for i, path := range l.paths {
		path.Stack = l.process.Past[i].Callers
	}
}
