package job

import (
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// A Spec is all that the user has asked of a job.
type Spec struct {
	Programs       []jobinfo.App // with none, the job only sweeps its hosts
	Request        place.Request
	PlanOnly       bool                                                      // the job ends once it has a plan
	Narrow         func(host string, m *topo.Machine) (*topo.Machine, error) // changes what a host is taken to grant; may be nil
	ShowPlan       bool
	ReportBindings bool
	TempDir        string
	NoTune         bool
	HomeHangs      bool // so the job is not tuned, and cannot be found from other hosts

	Allocation *alloc.Allocation // nil outside one
	Batch      *alloc.Scheduler  // whose job this is; nil for none
	BatchID    string
	Starter    []string // its command that starts tasks; nil to use the Shell
	Shell      remote.Shell
	Ports      idset.Set
	Fanout     int  // the most hosts that one relays for
	FlatStart  bool // the first host starts all others

	NewStarter func(*tree.Hub) tree.Starter // stands in for real hosts in a simulation

	Format      console.Format
	MergeStderr bool
	Input       idset.Set // the ranks that read stdin; it may reach past the last

	Timeout     time.Duration // 0 for none
	LinkTimeout time.Duration // 0 for none
	Grace       time.Duration
	WantsTraces bool // at the Timeout, even if the ranks have not called MPI_Init

	Recorder jobinfo.Recorder
	Watch    watchdog.Policy
	Reports  []string    // files
	Visitor  func(Visit) // for a job of no programs: it runs once the hosts are there
	Checks   bool        // its hosts are to be granted what those of a real job would be

	AllowNoFinalize bool // a rank may exit 0 without MPI_Finalize
	AllowFailure    bool // a rank that fails outside MPI does not end the others

	Verbose bool
	Quiet   bool     // leave out the notes
	Notes   []string // about the command line
}

// Lists returns the host lists of the request, each once.
func (s *Spec) Lists() (lists []*hostlist.List) {
	seen := map[*hostlist.List]bool{}
	for _, app := range s.Request.Apps {
		if !seen[app.Hosts] {
			seen[app.Hosts], lists = true, append(lists, app.Hosts)
		}
	}
	return lists
}
