// Package msg defines the messages between the launcher, the guards and the agents, and their encoding. It does no I/O.
//
// A host's part in a job goes: Hello, Welcome, Assignments and Launch for each world, an Exited for each rank, Stop,
// Done (msg.go). In between flow input and output (stdio.go), wire-up (wireup.go), reports on the ranks (survey.go),
// and questions with their answers (questions.go, torch.go). tree.go has those that build and watch the links.
//
// All processes of a job are the same build of rankrun, so a message may change freely between releases. The types
// that messages carry belong to the packages in model.
package msg

import (
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// A Message is a pointer to one of the types listed in kinds.
type Message interface{ message() }

// sealed makes the type that embeds it a Message.
type sealed struct{}

func (*sealed) message() {}

// Hello is a host's first message.
type Hello struct {
	sealed
	MachineID string // the same for agents that share a host, whatever its names
	Hostname  string
	IsAsNamed bool          // a scheduler's task has found that the name it was started under means its host
	Topology  *topo.Machine // with the agent's CPU mask granted
	Binding   idset.Set     // the CPUs that the scheduler has given this task, if any
	Basics    facts.Basics
	Hardware  string // a fabric or a GPU that it has; empty for none
}

// Welcome answers Hello.
type Welcome struct {
	sealed
	NamespacePrefix string        // the secret part of the job's PMIx namespaces
	Window          int           // the output that may await Credit, by Cost
	Silence         time.Duration // how long the launcher may be silent; 0 for no limit
	Grace           time.Duration // between TERM and KILL
	TempDir         string        // empty for the host's own
	Umask           int
	Batch           bool // a scheduler may signal the ranks
	Idle            bool // the host has an agent already, so this guard starts none
	Detach          bool // the scheduler kills by session, so the guard leaves the agent's session
}

// Assignments gives a host its ranks of a world. All of these are sent before any Launch.
type Assignments struct {
	sealed
	World          int
	Ranks          []jobinfo.Assignment
	Oversubscribed bool
	Network        jobinfo.Network
}

// Launch describes a world, and starts the hosts' parts of it. Hosts that are alike get the same one.
type Launch struct {
	sealed
	World          jobinfo.World
	Apps           []jobinfo.App
	Wraps          []jobinfo.Wrap
	Input          idset.Set         // the ranks that read the job's input
	InputInherited bool              // they read the agent's own stdin, and no Input follows
	Terminal       *jobinfo.Terminal // set if the job's stdout is a terminal; the ranks' stdout is then one too
	MergeStderr    bool
	Recorder       jobinfo.Recorder
	Tune           bool // no host has a fabric or a GPU, and the user has not forbidden it
	Verbose        bool
	Profile        bool   // the ranks' stacks are to be sampled
	Torch          *Torch // nil without --torch

	Topology       *topo.Machine // nil if no rank is bound and nothing is to be reported
	Claim          bool          // the ranks' cores are to be claimed against other jobs
	Movable        bool          // ranks leave cores that another job has claimed
	MustBind       bool          // a rank that cannot be bound is not started
	ReportBindings bool
	GPUVisibility  jobinfo.GPUVisibility
	Memory         jobinfo.MemoryPolicy

	// These are not sent. The agent copies them from its Assignments.
	Ranks          []jobinfo.Assignment
	HostID         int
	Network        jobinfo.Network
	Oversubscribed bool
}

func (m *Launch) bulk() *[]byte { return &m.Recorder.Image }

// Forget frees what hosts keep of a spawned world, all of whose ranks have ended.
type Forget struct {
	sealed
	World int
}

// NotStarted says that a rank could not be started, nor those after it.
type NotStarted struct {
	sealed
	Proc   jobinfo.Proc
	Status int
	Reason string
}

// Initialized says that a host's first rank of a world has called MPI_Init.
type Initialized struct {
	sealed
	Proc      jobinfo.Proc
	InitCount int  // from 1: a wrapper may run one MPI program after another
	Waiting   bool // it has gone on to wait for all ranks of its world; set only if InitCount is over 1
}

// NotInitialized lists a host's ranks that have yet to call MPI_Init.
type NotInitialized struct {
	sealed
	World   int
	Ranks   idset.Set
	Library jobinfo.Library
}

// Abort reports a call of MPI_Abort.
type Abort struct {
	sealed
	Proc jobinfo.Proc
	Code int
}

// Vanished says that a rank's MPI program has ended without MPI_Finalize, while
// the wrapper around it goes on.
type Vanished struct {
	sealed
	Proc jobinfo.Proc
}

// Exited reports the end of a rank.
type Exited struct {
	sealed
	Proc      jobinfo.Proc
	Status    syscall.WaitStatus
	Stage     jobinfo.Stage
	InitCount int // how often it called MPI_Init
	Library   jobinfo.Library

	Failure   *evidence.Failure // nil if it has succeeded
	ShmIsLow  bool              // on the host of a rank that has failed
	LastCalls []evidence.Call   // of a rank that has crashed
	Comms     []evidence.Comm   // the communicators that those calls name, as that rank knew them
}

// Signal is passed to every rank that has not just had it. From a host, it is
// taken as if the launcher had received it.
type Signal struct {
	sealed
	Signal syscall.Signal
	Guard  bool // a guard has received it, and not an agent
}

// InterruptDebuggers passes Ctrl-C to the debuggers in front of some ranks of the first world.
type InterruptDebuggers struct {
	sealed
	Ranks idset.Set
}

// Suspend stops the ranks, and says that the launcher stops too, until a Signal with SIGCONT.
type Suspend struct{ sealed }

// Stop ends all that a host runs. After Delay the agent sends SIGTERM, and after the grace period SIGKILL.
// Now skips both waits, and may follow an earlier Stop.
type Stop struct {
	sealed
	Delay          time.Duration
	Now            bool
	AwaitScheduler bool // the ranks may take their time over TERM, until a further Stop
	Finished       bool // all ranks have ended by themselves
	ListClaims     bool // Done is to list the cores that other jobs have claimed
	SkipSurveys    bool // the last look at the job is over, so no survey is waited for

	SurveyTimeout time.Duration // how long a survey that is under way is waited for; 0 for the usual time
}

// NoProcessesLeft says that all of a host's processes have ended after a Stop with AwaitScheduler. Its output and its
// files may still be there.
type NoProcessesLeft struct{ sealed }

// Done is an agent's last message. Its processes and files are gone.
type Done struct {
	sealed
	Cleaned int       // the dead jobs whose remains it removed
	Claimed idset.Set // by place.CoreID
}

// AgentStopping says that an agent ends its ranks unasked. Their deaths are not reported as failures.
type AgentStopping struct {
	sealed
	Reason string
}

// Notice is an agent's remark for the user.
type Notice struct {
	sealed
	Text string
}
