package fleetstate

import (
	"time"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds what a StateMachine is made from.

// HostOptions are what the user has asked of the hosts, whatever is to be done on them.
type HostOptions struct {
	Request place.Request // its apps hold the host lists
	// Narrow changes the CPUs that a host is taken to grant. It may be nil.
	Narrow  func(host string, m *topo.Machine) (*topo.Machine, error)
	TempDir string // empty for each host's own
	// GPUVariables stands for the job's first program, with only those variables that bear on the choice of GPUs.
	GPUVariables jobinfo.App

	Allocation *alloc.Allocation // nil outside one
	Batch      *alloc.Scheduler  // whose job this is; nil for none
	BatchID    string
	Starter    []string // the scheduler's command that starts tasks; nil to use the remote shell
	Fanout     int      // the most hosts that one host relays for; 0 for the default
	FlatStart  bool     // the launcher starts all hosts itself

	Timeout     time.Duration // 0 for none
	LinkTimeout time.Duration // 0 for none
	Grace       time.Duration // between SIGTERM and SIGKILL

	Verbose bool
	Quiet   bool     // leave out the notes
	Notes   []string // about the command line
}

// Lists returns the host lists of the request, each once.
func (o *HostOptions) Lists() (lists []*hostlist.List) {
	seen := map[*hostlist.List]bool{}
	for _, app := range o.Request.Apps {
		if !seen[app.Hosts] {
			seen[app.Hosts] = true
			lists = append(lists, app.Hosts)
		}
	}
	return lists
}

// NamesToResolve returns the host names of which a StateMachine may need to know whether they mean the launcher's host.
func (o *HostOptions) NamesToResolve() (names []hostlist.Host) {
	for _, list := range o.Lists() {
		for _, entry := range list.Entries {
			if !o.needsTask(entry.Host) && !o.Allocation.IsSelf(entry.Host) {
				names = append(names, entry.Host)
			}
		}
	}
	for _, pin := range o.Request.Mapping.Pins {
		names = append(names, pin.Host)
	}
	return names
}

// needsTask reports whether a host's ranks must be started through the scheduler even if it is the launcher's own
// host, because the launcher runs outside the job's CPUs, or lacks something else that only tasks get.
func (o *HostOptions) needsTask(login hostlist.Host) bool {
	return o.Starter != nil && o.Allocation.Has(login) && (o.Allocation.Outside || o.Allocation.NeedsOwnTask)
}

// A Launcher describes the process that a StateMachine runs in.
type Launcher struct {
	JobID           string
	NamespacePrefix string // the secret part of the job's PMIx namespaces
	Hostname        string
	LocalNames      map[hostlist.Host]bool // those of NamesToResolve that mean this host
	Umask           int                    // in a batch job
}

// Needs say which hosts some Work needs.
type Needs struct {
	Hosts  HostChoice
	Cores  bool // each host must be granted the cores that a job's ranks would have there
	Spares bool // hosts of Hydra's lists that get no rank are started too, for ranks that will be spawned

	Devices bool // the hosts are to search for their GPUs and adapters
}

// A HostChoice says which of the listed hosts are started, and which of those must answer.
type HostChoice int

// The choices.
const (
	HostsWithRanks HostChoice = iota // those that may get a rank, all of which must answer
	AllHosts                         // all, and all must answer
	ReachableHosts                   // all, but the work goes on without those that cannot be started
)
