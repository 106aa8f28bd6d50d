package msg

import (
	"time"

	"github.com/rankrun/rankrun/internal/evidence"
	"github.com/rankrun/rankrun/internal/idset"
)

// These messages are how a job learns what its ranks are doing.

// A Recorder is what a host needs to record its ranks' calls.
type Recorder struct {
	Path      string // on the first host; empty if it has no file there
	Image     []byte // nil if there is no recorder
	WhyNone   string // why there is none
	SyncEvery int    // a barrier goes before every so many collectives; 0 for never
}

// Activity tells how a host's ranks fare. It is sent only when there is news.
type Activity struct {
	sealed
	Moving     bool // some rank has made progress since the last look
	Blocked    bool // a further rank has come to stand still, in a call or at its end
	Unrecorded bool // a rank is in MPI without the recorder
}

// Unrecorded says that a rank has called MPI_Init without the recorder, in a job that depends on that.
type Unrecorded struct {
	sealed
	Proc   Proc
	Reason string
}

// Stacks says whose stacks a Survey takes.
type Stacks int

// The choices.
const (
	NoStacks    Stacks = iota
	StillStacks        // of ranks that are not known to make progress
	AllStacks
)

// Survey asks for the evidence about the first world's ranks. Surveyed answers it.
type Survey struct {
	sealed
	ID      int
	Scope   evidence.Scope
	Stacks  Stacks
	Foreign string // the Key of another launcher's job, if it is about that

	Timeout time.Duration // how long the job waits for the answer; 0 if it does not say
}

// Surveyed is one host's evidence.
type Surveyed struct {
	sealed
	ID   int
	Host evidence.Host
}

// ListForeign asks for the MPI jobs that other launchers have started on a host. Sought answers it.
type ListForeign struct {
	sealed
	ID int
}

// ForeignJobs lists them.
type ForeignJobs struct {
	sealed
	ID   int
	Jobs []ForeignJob
}

// A ForeignJob is one host's part of a job that another launcher has started.
type ForeignJob struct {
	Key      string // the same on all its hosts
	Token    string // a text that its launcher's processes have in their arguments
	Launcher string
	Batch    string // the scheduler's id of the job that it runs in
	Program  string
	Size     int // 0 if its launcher does not say
	Ranks    idset.Set
	Pids     []int // in the order of Ranks
}
