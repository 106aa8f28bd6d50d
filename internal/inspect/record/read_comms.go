package record

import (
	"math/bits"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file reads a rank's communicators, with their collectives and their counts of messages.

// dropTornComms compares the communicators with a second copy, for a rank that has moved while they were read. Only
// what is the same in both copies is sure to be whole.
func (r *reader) dropTornComms(second []comm) {
	for i := range second {
		first, again := &r.comms[i], &second[i]
		if again.id != first.id { // The slot has been given to another communicator.
			first.id = 0
		}
		if again.runCount != first.runCount || again.runs != first.runs {
			first.runCount = 0
		}
		// A mark is written before the count that covers it, so the later copy has all that the first count needs.
		first.marks = again.marks
	}
}

// A commSet is the communicators that one page has named so far.
type commSet map[evidence.CommID]bool

// admit adds a communicator, and reports whether it is new and plausible. Only a damaged page has one that is not, and
// a report that held it could not be read back.
func (s commSet) admit(c evidence.Comm, worldSize int) bool {
	if c.ID == 0 || s[c.ID] || c.Size < 1 || c.Size > worldSize || c.Split < 0 || c.Split >= c.Size {
		return false
	}
	s[c.ID] = true
	return true
}

// readMemberships reads the world, the communicators that the rank waits on, and those of scope that have other
// members. It returns the slots whose messages are wanted and are all counted.
func (r *reader) readMemberships(scope evidence.Scope, still bool) (counted map[uint16]bool) {
	counted = map[uint16]bool{}
	admitted := commSet{}
	for i := range r.comms {
		slot, c := uint16(i), &r.comms[i]
		described := evidence.Comm{ID: r.commID(slot), MadeBy: c.origin(slot), Size: int(c.size), Split: int(c.split)}
		wantsCollectives, wantsMessages := scope.Wants(described.ID)
		isWanted := slot == worldSlot || r.awaited[slot] || wantsCollectives && c.size != 1
		if !isWanted || !admitted.admit(described, r.Size) {
			continue
		}
		described.Name = textOf(c.name[:])
		described.MadeAt = r.at(c.madeAt)
		counted[slot] = still && wantsMessages && c.lossy == 0 && r.head.lossy == 0
		history := c.history(r.at)
		history.Counted = counted[slot]
		r.Memberships = append(r.Memberships, evidence.Membership{Comm: described, CommRank: c.rank, History: history})
	}
	return counted
}

// origin returns the name of the call that has made a communicator, or its own name if it is predefined.
func (c *comm) origin(slot uint16) string {
	switch maker := signatureOf(int(c.madeBy)); {
	case slot == worldSlot:
		return evidence.World
	case maker.role == roleInit:
		return evidence.Self
	default:
		return maker.name
	}
}

// history returns the collectives on a communicator. It skips the oldest entry of the ring of runs, which the rank may
// be overwriting.
func (c *comm) history(locate Locator) evidence.Members {
	marks := c.marks // The result gets a copy, so that it does not keep the whole table in memory.
	history := evidence.Members{
		Count:      c.count,
		Marks:      marks[:min(bits.Len64(c.count), maxMarks)],
		Miscounted: c.miscounted != 0,
		FailedAt:   c.failedAt,
	}
	for n := c.runCount - min(c.runCount, recentRuns-1); n < c.runCount; n++ {
		kept := c.runs[n%recentRuns]
		name := signatureOf(int(kept.op)).name
		run := evidence.Run{From: kept.from, Call: name, Root: int(kept.root), Bytes: kept.bytes}
		run.Location = locate(kept.place)
		run.Operator, run.Numbers = describeOperands(kept.operands)
		history.Runs = append(history.Runs, run)
	}
	return history
}

// describeOperands returns no name for a run that is no reduction.
func describeOperands(operands uint16) (name string, numbers evidence.Numbers) {
	names := [...]string{
		operatorMax: "MPI_MAX", operatorMin: "MPI_MIN", operatorSum: "MPI_SUM", operatorProd: "MPI_PROD",
		operatorLand: "MPI_LAND", operatorBand: "MPI_BAND", operatorLor: "MPI_LOR", operatorBor: "MPI_BOR",
		operatorLxor: "MPI_LXOR", operatorBxor: "MPI_BXOR", operatorMaxloc: "MPI_MAXLOC", operatorMinloc: "MPI_MINLOC",
		operatorOwn: "an operator of the program's",
	}
	if op := operator(operands &^ (floating | integers)); op <= operatorOwn {
		name = names[op]
	}
	switch {
	case operands&floating != 0:
		numbers = evidence.FloatingPoint
	case operands&integers != 0:
		numbers = evidence.Integers
	}
	return name, numbers
}

// readFlows gives two flows for each channel of the counted communicators: its sends, and its receives negated. Added
// up over all ranks, the flows are then the messages that have not been received.
func (r *reader) readFlows(channels []channel, counted map[uint16]bool) {
	for _, c := range channels {
		if !counted[c.comm] {
			continue
		}
		id, own, bucket := r.commID(c.comm), r.comms[c.comm].rank, int32(c.bucket)
		outward := evidence.Channel{Comm: id, From: own, To: c.peer, Bucket: bucket}
		inward := evidence.Channel{Comm: id, From: c.peer, To: own, Bucket: bucket}
		r.Flows = append(r.Flows,
			evidence.Flow{Channel: outward, Tally: c.sent.asEvidence()},
			evidence.Flow{Channel: inward, Tally: evidence.Tally{}.Plus(-1, c.received.asEvidence())})
	}
}

func (t tally) asEvidence() evidence.Tally {
	return evidence.Tally{Count: int64(t.count), Sum: int64(t.sum), Squares: int64(t.squares)}
}
