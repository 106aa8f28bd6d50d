package evidence

// This file holds what one rank is doing: its stage, its waits, its open operations and its stack.

// A State is what a rank is doing. It leaves out the peers, so that ranks that do the same have equal states.
type State struct {
	Stage     Stage    `json:"stage"`
	Recorded  bool     `json:"recorded"`
	Moving    bool     `json:"moving,omitempty"` // it has made progress within the last BlockedAfter
	Activity  Activity `json:"activity,omitempty"`
	Doubt     Doubt    `json:"doubt,omitempty"`
	Network   Network  `json:"network,omitempty"`
	Receiving bool     `json:"receiving,omitempty"` // a call of its has lasted long, but data still arrive over TCP
	Posted    []Op     `json:"posted,omitempty"`    // all that it has begun and not completed, the oldest first
	Waits     []Wait   `json:"waits,omitempty"`     // one for each thread that is in MPI
	Stack     []Frame  `json:"stack,omitempty"`     // from the outermost frame to the MPI call, if it is in one
	Location  Frame    `json:"place,omitzero"`      // the innermost frame of the user's own code
	Source    string   `json:"source,omitempty"`    // the text of Location's line

	// Exception is the uncaught one with which its Python script has ended. Stack and Location are then where that was
	// raised.
	Exception string `json:"exception,omitempty"`

	Standstill Standstill  `json:"standstill,omitempty"`
	Resource   Resource    `json:"resource,omitzero"`   // what it waits for outside MPI
	Unstarted  []Unstarted `json:"unstarted,omitempty"` // its persistent requests that have never been started
	Locks      []Lock      `json:"locks,omitempty"`     // the locks on windows that it holds or is waiting for
	Threads    [][]Frame   `json:"threads,omitempty"`   // the distinct stacks of its threads; only with AllThreads
}

// An Unstarted is a persistent request. Its peer is relative to the rank's own comm rank, so that ranks which do the
// same have equal states.
type Unstarted struct {
	Op
	PeerOffset int  `json:"peer_offset,omitempty"`
	FromAny    bool `json:"from_any,omitempty"`
}

// A Standstill says that a rank has stayed in one wait outside MPI for as long as it has been watched.
type Standstill string

// The lengths of a Standstill.
const (
	Brief   Standstill = "brief" // less than BlockedAfter, which any healthy job may wait
	Lasting Standstill = "lasting"
)

// A Resource is something outside MPI that a rank is blocked on.
type Resource struct {
	Kind   ResourceKind `json:"kind"`
	Name   string       `json:"name,omitempty"`       // a path, an address, or the name of a program
	Holder int          `json:"holder_pid,omitempty"` // the process that holds a FileLock, if it is on this host
}

// A ResourceKind is what a Resource is.
type ResourceKind string

// The kinds of Resource.
const (
	File      ResourceKind = "file"
	NamedPipe ResourceKind = "named pipe"
	Pipe      ResourceKind = "pipe" // Name is the child process at its other end, if there is one
	Socket    ResourceKind = "socket"
	FileLock  ResourceKind = "file lock"
	Child     ResourceKind = "child"

	LibraryCall ResourceKind = "call" // Name is the function of a library other than MPI
)

// A Lock is a lock on a window. A library may return from MPI_Win_lock before it has the lock, so it is not known
// which of two ranks that have asked for one holds it.
type Lock struct {
	Window    CommID `json:"window"`
	Target    int    `json:"target"` // a comm rank, or Any for MPI_Win_lock_all
	Exclusive bool   `json:"exclusive,omitempty"`
	Location  Frame  `json:"place,omitzero"`
}

// A Stage is how far a rank has come.
type Stage string

// The stages, in order.
const (
	BeforeInit Stage = "before MPI_Init"
	InInit     Stage = "in MPI_Init"
	Running    Stage = "running"
	InFinalize Stage = "in MPI_Finalize"
	Finalized  Stage = "past MPI_Finalize"
	Exited     Stage = "exited"
)

// An Activity is what a rank does if it is not waiting in MPI. A rank that has both an Activity and a Wait is inside
// an MPI call, and the activity keeps it from going on with that call.
type Activity string

// The activities.
const (
	Computing Activity = "computing"
	Busy      Activity = "busy outside MPI" // it has been killed since, so no more can be said
	Sleeping  Activity = "sleeping"
	OnLock    Activity = "waiting for a lock or a thread"
	OnChild   Activity = "waiting for a child process"
	OnStdin   Activity = "reading stdin"
	OnStdout  Activity = "blocked writing its output"
	InIO      Activity = "waiting for I/O"
	Stopped   Activity = "stopped"
	Debugged  Activity = "stopped by a debugger"
	Callback  Activity = "running the program's own function inside MPI"

	OnGPU         Activity = "waiting for its GPU"
	OnGPUWithNCCL Activity = "waiting for its GPU, which may be waiting in NCCL"
	InNCCL        Activity = "waiting in NCCL"
	InGloo        Activity = "waiting in gloo"
	InRendezvous  Activity = "waiting in PyTorch's rendezvous"
	InSHMEM       Activity = "waiting in OpenSHMEM"
)

// MayAwaitRanks reports whether a is a wait in a library, other than MPI, through which ranks communicate.
func (a Activity) MayAwaitRanks() bool {
	return a == OnGPUWithNCCL || a == InNCCL || a == InGloo || a == InRendezvous || a == InSHMEM
}

// IsInLibrary reports whether a is such a wait, or one for a GPU. Only a stack shows those.
func (a Activity) IsInLibrary() bool { return a == OnGPU || a.MayAwaitRanks() }

// A Doubt is a reason why a rank that waits might go on by itself.
type Doubt string

// The doubts.
const (
	Polls       Doubt = "polls"       // it repeats a call that does not block, and may give up
	Threads     Doubt = "threads"     // other threads may call MPI
	Unseen      Doubt = "unseen"      // it is in MPI_Finalize, and may be in a clean-up function there
	Goroutines  Doubt = "goroutines"  // other goroutines may call MPI
	Starved     Doubt = "starved"     // it has had too little CPU time to tell
	Unchecked   Doubt = "unchecked"   // nothing speaks against the record, but its stacks have not been taken
	Unconfirmed Doubt = "unconfirmed" // its stacks do not show it inside the library, in the calls on record
	Alarm       Doubt = "alarm"       // a handler of SIGALRM may take it out of its call
)

// A Network is what has been seen of a rank's connections. It is empty if they
// were not looked at, or if the rank may use a fabric, whose traffic cannot be seen.
type Network string

// The states of a Network.
const (
	NetworkIdle Network = "idle" // it has only TCP connections, and nothing is on its way in them
	NetworkBusy Network = "busy" // one is being opened, holds bytes that are not acknowledged, or has just carried some
)

// A Wait is a call that has not returned, or a loop of polls.
type Wait struct {
	Call      string `json:"call"`
	Kind      Kind   `json:"kind"`
	Ops       []int  `json:"ops,omitempty"`       // indexes into Posted
	Untracked bool   `json:"strangers,omitempty"` // it also waits for requests that are not on record
	Window    CommID `json:"window,omitempty"`    // of a call that locks, flushes or unlocks one
}

// A Kind is what an Op is, or what ends a Wait.
type Kind string

// The kinds of a Wait.
const (
	ForAll       Kind = "all"
	ForAny       Kind = "any"
	ForFile      Kind = "file"
	ForOutsiders Kind = "outsiders" // processes of another job
)

// The kinds of an Op.
const (
	Send        Kind = "send" // it may complete with no receive, if it is small
	Synchronous Kind = "synchronous send"
	Buffered    Kind = "buffered send"
	Receive     Kind = "receive"
	Probe       Kind = "probe"
	OfAll       Kind = "collective of all"  // it cannot end before all members have begun it
	OfRoot      Kind = "collective of root" // it cannot end before its root has begun it
	OfSome      Kind = "collective"         // it may end before the other members have begun it
	OfFile      Kind = "collective on a file"
	OfTwoGroups Kind = "collective with another group"
)

// IsSend reports whether k is one of the sends.
func (k Kind) IsSend() bool { return k == Send || k == Synchronous || k == Buffered }

// IsCollective reports whether k is one of the collectives.
func (k Kind) IsCollective() bool {
	return k == OfAll || k == OfRoot || k == OfSome || k == OfFile || k == OfTwoGroups
}

// Special values of a peer, a root or a tag.
const (
	Any    = -1 // MPI_ANY_SOURCE or MPI_ANY_TAG
	Nobody = -2 // the call has no peer or root, or it is not known
)

// An Op is a send, a receive or a part in a collective. Its peer or root is kept apart from it, as a comm rank.
type Op struct {
	Call   string `json:"call"`
	Kind   Kind   `json:"kind"`
	Comm   CommID `json:"comm"`
	Tag    int    `json:"tag,omitempty"`
	Bytes  int64  `json:"bytes"`            // -1 if unknown
	Number uint64 `json:"number,omitempty"` // of a collective on its communicator, from 1
	Later  uint64 `json:"later,omitempty"`  // an upper bound on the later sends with this peer and tag

	Location Frame `json:"place,omitzero"` // where the call was made, if that is known
}

// A Call is an entry in a rank's history of recent calls.
type Call struct {
	Op
	Peer int `json:"peer"`
}

// Mpi4py is the Module of a frame that is a method of that package.
const Mpi4py = "mpi4py"

// A Frame is a function on a stack.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Module   string `json:"module,omitempty"` // the name of its program or library
	Offset   uint64 `json:"offset,omitempty"` // the address within that, if there is no line

	// Packaged says that the module has been installed with the system, so that the user has not compiled it.
	Packaged bool `json:"packaged,omitempty"`
}
