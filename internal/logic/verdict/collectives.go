package verdict

import "github.com/rankrun/rankrun/internal/model/evidence"

// This file finds what a rank's part in a collective depends on.
//
// All members of a communicator must make their collectives in the same order. So a collective is known by its number
// on the communicator, and a member that has begun fewer has not come to it yet.

// A collective is one call that all members of a communicator make.
type collective struct {
	comm   *Comm
	number uint64
}

// maxCollectivesAfterMismatch is how many collectives later a standstill is still put down to a mismatch, when the
// members are in calls that look alike.
const maxCollectivesAfterMismatch = 8

// noteCollectives records rank n as a participant of each collective that it has open.
func (b *builder) noteCollectives(n int32, rank Rank) {
	for _, op := range rank.Posted {
		if !op.Kind.IsCollective() {
			continue
		}
		if c, _ := b.membership(n, op.Comm); c != nil {
			key := collective{c, op.Number}
			b.participants[key] = append(b.participants[key], n)
		}
	}
}

// collectiveDependency returns what rank n's part in a collective depends on, and notes whether a mismatch holds it.
func (b *builder) collectiveDependency(n int32, op evidence.Op, c *Comm, root int32) dependency {
	nodes := b.nodesOf(c)
	if c.miscounted {
		return dependOn(nodes.anyMember, unclear)
	}
	participants := b.anyParticipant(nodes, op.Number)
	absent := nodes.absentFrom(op.Number)
	isLarge := op.Bytes >= largeTransferBytes

	m := c.mismatch
	if m != nil {
		if m.Number <= op.Number {
			b.heldBy[n] = m
		}
		if b.heldBy[n] == m && m.spoilsNumbering(op.Number) {
			return b.dependencyAfterMismatch(op, nodes)
		}
		if absent != nil || !nodes.allSeen {
			// A member that has not come explains the wait better than the mismatch does.
			delete(b.heldBy, n)
		}
	}

	if absent == nil {
		switch {
		case !nodes.allSeen || op.Kind == evidence.OfTwoGroups:
			return dependOn(none, unclear)
		case op.Kind == evidence.OfFile:
			return dependOn(none, inFileIO)
		}
		return dependency{state: matched, on: participants, alsoOn: none, isLarge: isLarge}
	}

	rootIsAbsent := c.WorldRank(root) != none && c.historyOf[root].Count < op.Number
	mayBeTransferring := isLarge && len(b.participants[collective{c, op.Number}]) > 1
	switch {
	case m != nil && m.OffRecord && nodes.inStep:
		// An old mismatch may have shifted the numbers, so that the members that seem absent are in this very call.
		return dependOn(absent.any, unclear)
	case op.Kind == evidence.OfAll || b.IsUnbuffered && op.Kind != evidence.OfFile:
		return dependOn(absent.all, blocked)
	case op.Kind == evidence.OfRoot && rootIsAbsent:
		return dependOn(c.WorldRank(root), blocked)
	case !nodes.allSeen || mayBeTransferring:
		return dependOn(absent.any, unclear)
	}
	// The library's algorithm decides which members it waits for, so any of them may end it.
	return dependency{state: blockedUnlessBuffered, on: absent.any, alsoOn: participants}
}

// spoilsNumbering reports whether the mismatch keeps the members' counts from telling who has come to a collective.
// One of sizes alone does so only for the mismatched call. One that is off the record lies long ago.
func (m *CollectiveMismatch) spoilsNumbering(number uint64) bool {
	return !m.OffRecord && (!m.sizeOnly || m.Number == number)
}

// dependencyAfterMismatch is for a collective that the library may match with any member's present or next call.
func (b *builder) dependencyAfterMismatch(op evidence.Op, nodes *commNodes) dependency {
	isLongAfter := op.Number > nodes.comm.mismatch.Number+maxCollectivesAfterMismatch
	switch {
	case nodes.inStep && (isLongAfter || !b.collectivesHadTime):
		return dependOn(nodes.anyMember, matched)
	case nodes.allSeen && op.Bytes < largeTransferBytes:
		return dependOn(nodes.anyMember, blockedUnlessBuffered)
	}
	return dependOn(nodes.anyMember, unclear)
}
