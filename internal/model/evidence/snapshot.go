// Package evidence is what has been seen of a job's ranks at one moment. Agents
// gather it, the diagnosis reads it, and a saved report holds it. Its JSON is a
// file format: fields may be added, but not changed. It holds no variable of
// the environment and no argument.
package evidence

import (
	"fmt"
	"strconv"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// A Snapshot is the evidence about one MPI_COMM_WORLD.
type Snapshot struct {
	Job      string        `json:"job"`
	Program  string        `json:"program,omitempty"`
	Launcher string        `json:"launcher,omitempty"` // empty for rankrun
	Size     int           `json:"size"`
	Time     time.Time     `json:"time"`
	Took     time.Duration `json:"took_ns"` // from the first question to the last answer
	Hosts    []Host        `json:"hosts"`
	Gaps     []Gap         `json:"gaps,omitempty"`
	Checks   []string      `json:"checks,omitempty"` // what a check of the hosts has found
}

// A Gap is evidence that is lacking, and why.
type Gap struct {
	Ranks idset.Set `json:"ranks,omitempty"` // none if it concerns the whole job
	Text  string    `json:"text"`
}

// A Host is one agent's part. Ranks that are alike stand in it once.
type Host struct {
	Name    string    `json:"name"`
	Ranks   idset.Set `json:"ranks"`
	Pids    []int     `json:"pids,omitempty"`         // in the order of Ranks; 0 for one that has ended
	CPUs    int       `json:"cpus,omitempty"`         // that its ranks may use between them
	Library string    `json:"library,omitempty"`      // the MPI library's name and version
	Memory  int64     `json:"memory_bytes,omitempty"` // the most that one of its ranks has written to, if stacks were taken
	Steps   uint64    `json:"-" cbor:"steps"`         // changes with any progress
	Groups  []Group   `json:"groups,omitempty"`       // none if the host has not answered
	Comms   []Comm    `json:"comms,omitempty"`
	Flows   []Flow    `json:"flows,omitempty"`
	Gaps    []Gap     `json:"gaps,omitempty"`
}

// A Group is ranks in one State.
type Group struct {
	Ranks idset.Set `json:"ranks"`
	State
	Peers []int32       `json:"peers,omitempty"` // for each rank in turn, one for each of Posted
	Still time.Duration `json:"still_ns"`        // the least time that any has made no progress

	// These are the first rank's. The others have made the same calls, but unless Exact, not with the same peers and sizes.
	Exact  bool    `json:"exact,omitempty"`
	Recent []Call  `json:"recent,omitempty"` // the latest last; it may not have returned
	Inner  []Frame `json:"inner,omitempty"`  // inside the MPI call, the innermost last
}

// A State is what a rank is doing, less what differs between ranks that do the same.
type State struct {
	Stage    Stage    `json:"stage"`
	Recorded bool     `json:"recorded"`
	Moving   bool     `json:"moving,omitempty"` // it has made progress within the time of Settling
	Activity Activity `json:"activity,omitempty"`
	Doubt    Doubt    `json:"doubt,omitempty"`
	Network  Network  `json:"network,omitempty"`
	Posted   []Op     `json:"posted,omitempty"` // all that it has begun and not completed, the oldest first
	Waits    []Wait   `json:"waits,omitempty"`  // one for each thread that is in MPI
	Stack    []Frame  `json:"stack,omitempty"`  // from the outermost frame to the MPI call, if it is in one
	Location Frame    `json:"place,omitzero"`   // the innermost frame of the user's own code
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

// An Activity is what a rank does if it is not waiting in MPI. One that has an
// Activity and a Wait is kept from going on with the call.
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
)

// A Doubt is a reason why a rank that waits might go on by itself.
type Doubt string

// The doubts.
const (
	Polls       Doubt = "polls"
	Threads     Doubt = "threads"     // others may call MPI
	Unseen      Doubt = "unseen"      // it is in MPI_Finalize, and may be in a clean-up function there
	Goroutines  Doubt = "goroutines"  // others may call MPI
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
	Untracked bool   `json:"strangers,omitempty"` // it waits for something that is not on record, too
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
	OfRoot      Kind = "collective of root" // nor this one before its root has
	OfSome      Kind = "collective"         // it may end before they have
	OfFile      Kind = "collective on a file"
	OfTwoGroups Kind = "collective with another group"
)

// IsSend reports whether k is one of the sends.
func (k Kind) IsSend() bool { return k == Send || k == Synchronous || k == Buffered }

// IsCollective reports whether k is one of the collectives.
func (k Kind) IsCollective() bool {
	return k == OfAll || k == OfRoot || k == OfSome || k == OfFile || k == OfTwoGroups
}

// What stands in place of a peer, a root or a tag.
const (
	Any    = -1
	Nobody = -2
)

// An Op is a send, a receive or a part in a collective. Its peer, or its root, is a place in its communicator.
type Op struct {
	Call   string `json:"call"`
	Kind   Kind   `json:"kind"`
	Comm   CommID `json:"comm"`
	Tag    int    `json:"tag,omitempty"`
	Bytes  int64  `json:"bytes"`            // -1 if unknown
	Number uint64 `json:"number,omitempty"` // of a collective on its communicator, from 1
	Later  uint64 `json:"later,omitempty"`  // at most so many sends with this peer and tag have followed this one
}

// A Call is a line of a rank's history.
type Call struct {
	Op
	Peer int `json:"peer"`
}

// A Frame is a function on a stack.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Module   string `json:"module,omitempty"` // the name of its program or library
	Offset   uint64 `json:"offset,omitempty"` // the address within that, if there is no line
}

// A CommID is the same on all members of a communicator, a window or a file. 0 is one that is not on record.
type CommID uint64

// MarshalText returns hexadecimal digits, since not every reader of JSON keeps 64 bits.
func (id CommID) MarshalText() ([]byte, error) { return strconv.AppendUint(nil, uint64(id), 16), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *CommID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	if *id = CommID(n); err != nil {
		return fmt.Errorf("%.40q is not the id of a communicator", text)
	}
	return nil
}

// A Comm is a host's members of a communicator, a window or a file.
type Comm struct {
	ID      CommID    `json:"id"`
	MadeBy  string    `json:"made_by"` // a call, or the name of one that is predefined
	Size    int       `json:"size"`
	Split   int       `json:"split,omitempty"` // an intercommunicator's second group has the places from here on
	Members []Members `json:"members"`
}

// The communicators that no call has made.
const (
	World = "MPI_COMM_WORLD"
	Self  = "MPI_COMM_SELF"
)

// Members are ranks that have made the same collectives on a communicator.
type Members struct {
	Ranks     idset.Set `json:"ranks"`
	CommRanks []int32   `json:"places,omitempty"` // in the order of Ranks; none if they are the same
	Count     uint64    `json:"count"`            // the collectives that they have begun
	Runs      []Run     `json:"runs,omitempty"`   // the latest of those, in order
	Marks     []uint32  `json:"marks,omitempty"`  // digests of the first 1, 2, 4, 8 ...
	Counted   bool      `json:"counted"`          // the host's Flows have all their messages

	// Miscounted says that a collective has failed or was made unseen, so that Count, Runs and Marks cannot be compared.
	Miscounted bool `json:"miscounted,omitempty"`
}

// A Run is collectives that are alike, up to the next Run.
type Run struct {
	From     uint64 `json:"from"`
	Call     string `json:"call"`
	Root     int    `json:"root"`
	Bytes    int64  `json:"bytes"`
	Location Frame  `json:"place,omitzero"` // of the first rank
}

// Buckets is the number of Flows between two places: one for each remainder of the tag.
const Buckets = 8

// A Flow is a host's sends less its receives, on one Channel. Added up over all hosts, that is the messages not yet received.
type Flow struct {
	Channel
	Tally
}

// A Channel leads from one place of a communicator to another.
type Channel struct {
	Comm   CommID `json:"comm"`
	From   int32  `json:"from"`
	To     int32  `json:"to"`
	Bucket int32  `json:"bucket"`
}

// A Tally counts messages, and sums their tags and the tags' squares. All may overflow.
type Tally struct {
	Count   int64 `json:"count"`
	Sum     int64 `json:"sum"`
	Squares int64 `json:"squares"`
}

// Plus returns the sum of t and of other so many times.
func (t Tally) Plus(times int64, other Tally) Tally {
	return Tally{t.Count + times*other.Count, t.Sum + times*other.Sum, t.Squares + times*other.Squares}
}

// Tag returns the messages' tag, if they all have the same.
func (t Tally) Tag() (tag int, same bool) {
	if t.Count <= 0 {
		return 0, false
	}
	mean := t.Sum / t.Count
	return int(mean), mean >= 0 && mean*t.Count == t.Sum && mean*mean*t.Count == t.Squares
}
