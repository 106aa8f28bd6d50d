package evidence

import (
	"fmt"
	"strconv"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file holds communicators, and the collectives that their members have made.

// A CommID is the same on all members of a communicator, a window or a file. 0 is one that is not on record.
type CommID uint64

// MarshalText returns hexadecimal digits, since not every reader of JSON keeps 64 bits.
func (id CommID) MarshalText() ([]byte, error) { return strconv.AppendUint(nil, uint64(id), 16), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *CommID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	*id = CommID(n)
	if err != nil {
		return fmt.Errorf("%.40q is not the id of a communicator", text)
	}
	return nil
}

// A Comm is a host's members of a communicator, a window or a file.
type Comm struct {
	ID      CommID    `json:"id"`
	MadeBy  string    `json:"made_by"` // a call, or the name of one that is predefined
	Size    int       `json:"size"`
	Split   int       `json:"split,omitempty"` // the first comm rank of an intercommunicator's second group
	Members []Members `json:"members"`

	Name   string `json:"name,omitempty"`   // that the program has given it
	MadeAt Frame  `json:"made_at,omitzero"` // on the first of its members
}

// The communicators that no call has made.
const (
	World = "MPI_COMM_WORLD"
	Self  = "MPI_COMM_SELF"
)

// Members are ranks that have made the same collectives on a communicator.
type Members struct {
	Ranks     idset.Set `json:"ranks"`
	CommRanks []int32   `json:"places,omitempty"` // in the order of Ranks; nil if they equal those
	Count     uint64    `json:"count"`            // the collectives that they have begun
	Runs      []Run     `json:"runs,omitempty"`   // the latest of those, in order
	Marks     []uint32  `json:"marks,omitempty"`  // digests of their first 1, 2, 4, 8 ... collectives
	Counted   bool      `json:"counted"`          // the host's Flows have all their messages

	// Paths are the call paths of the first rank's latest collectives, in order.
	Paths []Path `json:"paths,omitempty"`

	// Miscounted says that a collective has failed or escaped the recorder, so that the collectives of these members
	// cannot be compared with the others'.
	Miscounted bool `json:"miscounted,omitempty"`
	// FailedAt is set if a failure was the first reason for that. The collectives up to this number can be compared.
	FailedAt uint64 `json:"failed_at,omitempty"`
}

// A Run is a series of collectives that are alike. It lasts from the one numbered From up to the next Run.
type Run struct {
	From     uint64 `json:"from"`
	Call     string `json:"call"`
	Root     int    `json:"root"`
	Bytes    int64  `json:"bytes"`
	Location Frame  `json:"place,omitzero"` // of the first rank

	// Operator is set for a reduction. Numbers is known for predefined types, unless the operator does no arithmetic.
	Operator string  `json:"operator,omitempty"` // such as MPI_SUM
	Numbers  Numbers `json:"numbers,omitempty"`
}

// Numbers is the kind of data that a collective works on. The datatypes themselves are not compared, because ranks in
// different languages have different names for the same one.
type Numbers string

// The kinds of Numbers.
const (
	Integers      Numbers = "integers"
	FloatingPoint Numbers = "floating-point numbers"
)

// A Path is the functions through which a rank has made a collective.
type Path struct {
	Number uint64  `json:"number"`
	Stack  []Frame `json:"stack"` // the user's innermost frames, the outermost of them first
}
