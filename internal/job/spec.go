package job

import (
	"time"

	"github.com/rankrun/rankrun/internal/console"
	"github.com/rankrun/rankrun/internal/hostlist"
	"github.com/rankrun/rankrun/internal/idset"
	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/place"
	"github.com/rankrun/rankrun/internal/sched"
	"github.com/rankrun/rankrun/internal/topo"
)

// A Spec is all that the user has asked of a job.
type Spec struct {
	Programs       []msg.App // with none, the job only sweeps its hosts
	Request        place.Request
	PlanOnly       bool                                                      // the job ends once it has a plan
	Narrow         func(host string, m *topo.Machine) (*topo.Machine, error) // changes what a host is taken to grant; may be nil
	ShowPlan       bool
	ReportBindings bool
	Shell          sched.Shell
	TempDir        string

	Format      console.Format
	MergeStderr bool
	Input       idset.Set // the ranks that read stdin; it may reach past the last

	Timeout     time.Duration // 0 for none
	LinkTimeout time.Duration // 0 for none
	Grace       time.Duration
	WantsTraces bool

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
