package evidence

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file holds the errors that --strict finds, and the digests by which every job's collectives are compared.

// A Finding is one error of a program's, however often and on whichever ranks it has happened.
type Finding struct {
	Reason  Reason `json:"reason"`
	World   int    `json:"world,omitempty"` // the number of a spawned world
	Count   uint64 `json:"count"`
	IsFatal bool   `json:"fatal,omitempty"` // the job cannot go on after it
	Sides   []Side `json:"sides"`           // at least one
}

func (f Finding) isMalformed() bool {
	return len(f.Sides) == 0 || slices.ContainsFunc(f.Sides, func(s Side) bool { return len(s.Ranks) == 0 })
}

// A Side is one of the calls that a Finding is about. All but Ranks are of one rank that has made it.
type Side struct {
	Ranks    idset.Set `json:"ranks"`
	Call     string    `json:"call"`
	Location Frame     `json:"place,omitzero"`
	Peer     int       `json:"peer"` // a root, the world rank at a message's other end, Any or Nobody
	Tag      int       `json:"tag,omitempty"`
	Bytes    int64     `json:"bytes"`          // -1 if unknown
	Type     string    `json:"type,omitempty"` // the basic type of its data, if they all have one
	Operator string    `json:"operator,omitempty"`
}

// A Reason is what is wrong in a Finding.
type Reason string

// The reasons, each with what its sides are.
const (
	ReliesOnBuffering  Reason = "relies on buffering" // the calls that wait for each other
	DifferentCalls     Reason = "different calls"     // This and the next four: two members of a collective.
	DifferentRoots     Reason = "different roots"
	DifferentSizes     Reason = "different sizes"
	DifferentOperators Reason = "different operators"
	DifferentTypes     Reason = "different types"
	DifferentPairSizes Reason = "different pair sizes" // a sender and its receiver, or only some member if not known
	DifferentPairTypes Reason = "different pair types" // likewise
	CollectiveNotMade  Reason = "collective not made"  // the collective, and the others' MPI_Finalize if known
	MessageType        Reason = "message type"         // the send and its receive
	NeverReceived      Reason = "never received"       // the send
	NeverCompleted     Reason = "never completed"      // the call that has made the request
	Overwritten        Reason = "overwritten"          // that, and the call that has overwritten it
	BufferChanged      Reason = "buffer changed"       // the call that has sent from it
	ReceivesOverlap    Reason = "receives overlap"     // the later receive, and the earlier
	NeverFreed         Reason = "never freed"          // the call that has made the object
)

// An ErrorClass is a kind of Finding, as users name it. Its values appear in JSON reports and in suppressions.
type ErrorClass string

// The classes.
const (
	BufferingError  ErrorClass = "buffering"
	CollectiveError ErrorClass = "collective"
	TypeError       ErrorClass = "type"
	UnreceivedError ErrorClass = "unreceived"
	RequestError    ErrorClass = "request"
	BufferError     ErrorClass = "buffer"
	LeakError       ErrorClass = "leak"
)

// ErrorClasses lists the classes, the gravest first.
func ErrorClasses() []ErrorClass {
	return []ErrorClass{
		BufferingError, CollectiveError, TypeError, BufferError, UnreceivedError, RequestError, LeakError,
	}
}

// Class returns the class of a reason.
func (r Reason) Class() ErrorClass {
	switch r {
	case ReliesOnBuffering:
		return BufferingError
	case DifferentTypes, DifferentPairTypes, MessageType:
		return TypeError
	case NeverReceived:
		return UnreceivedError
	case NeverCompleted, Overwritten:
		return RequestError
	case BufferChanged, ReceivesOverlap:
		return BufferError
	case NeverFreed:
		return LeakError
	default:
		return CollectiveError
	}
}

// A Digest stands for all collectives that a rank has made on a communicator. Members that agree have equal ones.
type Digest struct {
	Comm        CommID
	Count, Hash uint64
}
