package record

import "github.com/rankrun/rankrun/internal/model/evidence"

// This file holds the types of the tables in calls.gen.go, and what is derived from them.

// A role says how the recorder treats a call.
type role uint8

// A meaning is what the calls of a role mean to a diagnosis. gen/roles.go describes the fields.
type meaning struct {
	wait, send, receive, atRoot, atOthers evidence.Kind
	needsData                             bool
}

// A signature describes a call that the recorder wraps.
type signature struct {
	name           string
	role           role
	hasCount       bool // it takes a number of elements, which may be 0
	returnsRequest bool // it does not block
}

// signatureOf returns the signature of an op. An op that is out of range, as in a damaged page, is an unknown call.
func signatureOf(op int) signature {
	if op >= len(signatures) {
		return signature{name: "an MPI call", role: roleOther}
	}
	return signatures[op]
}

func (s signature) meaning() meaning { return meanings[s.role] }

func (s signature) isFileIO() bool { return s.role == roleFileAll || s.role == roleFileOwn }

// collectiveKind says whom this member of a communicator is sure to wait for in the collective c.
//
// A library may skip a collective whose count is 0, and on an intercommunicator the count is not on record, so both are
// taken to wait for nobody. A collective that takes no count, such as MPI_Barrier, cannot be skipped.
func (s signature) collectiveKind(c call, on *comm) evidence.Kind {
	mayBeSkipped := on.split != 0 || s.hasCount && c.bytes <= 0
	switch m := s.meaning(); {
	case m.needsData && mayBeSkipped:
		return evidence.OfSome
	case c.root == on.rank:
		return m.atRoot
	default:
		return m.atOthers
	}
}
