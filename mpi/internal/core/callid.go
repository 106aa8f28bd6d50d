package core

import (
	"fmt"
	"strings"
)

// This file identifies and names a collective call, so that ranks can compare theirs.

// A callKind is one of the collectives. 0 is none.
type callKind uint8

const (
	callBarrier callKind = iota + 1
	callBcast
	callReduce
	callAllreduce
	callGather
	callGatherv
	callScatter
	callScatterv
	callAllgather
	callAllgatherv
	callAlltoall
	callAlltoallv
	callReduceScatter
	callScan
	callDup
	callSplit
)

// names returns the collective's name in package mpi, and in the MPI standard.
func (k callKind) names() (goName, cName string) {
	all := [...]struct{ goName, cName string }{
		0:                 {"an unknown call", "an MPI call"},
		callBarrier:       {"Barrier", "MPI_Barrier"},
		callBcast:         {"Bcast", "MPI_Bcast"},
		callReduce:        {"Reduce", "MPI_Reduce"},
		callAllreduce:     {"Allreduce", "MPI_Allreduce"},
		callGather:        {"Gather", "MPI_Gather"},
		callGatherv:       {"Gatherv", "MPI_Gatherv"},
		callScatter:       {"Scatter", "MPI_Scatter"},
		callScatterv:      {"Scatterv", "MPI_Scatterv"},
		callAllgather:     {"Allgather", "MPI_Allgather"},
		callAllgatherv:    {"Allgatherv", "MPI_Allgatherv"},
		callAlltoall:      {"Alltoall", "MPI_Alltoall"},
		callAlltoallv:     {"Alltoallv", "MPI_Alltoallv"},
		callReduceScatter: {"ReduceScatter", "MPI_Reduce_scatter"},
		callScan:          {"Scan", "MPI_Scan"},
		callDup:           {"Dup", "MPI_Comm_dup"},
		callSplit:         {"Split", "MPI_Comm_split"},
	}
	names := all[int(k)%len(all)] // The kind may come from a peer, so it is kept within the table.
	return names.goName, names.cName
}

// A callID is what a collective must have in common on all members, besides its root and type. From the top, it holds
// the kind in 8 bits, a digest of the count of elements in 24, and the call's number on its communicator in 32.
type callID uint64

const (
	numberBits = 32
	countBits  = 24
)

const (
	noRoot      = -2 // the root of a collective that has none
	unknownSize = -1
)

// newCallID reduces count modulo an odd number, so that large powers of two still differ from each other and from 0.
func newCallID(kind callKind, count int, number uint64) callID {
	digest := uint64(count) % (1<<countBits - 1)
	return callID(uint64(kind)<<(numberBits+countBits) | digest<<numberBits | uint64(uint32(number)))
}

func (id callID) kind() callKind { return callKind(id >> (numberBits + countBits)) }
func (id callID) count() int     { return int((id >> numberBits) % (1 << countBits)) }
func (id callID) number() uint32 { return uint32(id) }

// since returns how many collectives id comes after other. It is right even if the numbers have wrapped around.
func (id callID) since(other callID) int32 { return int32(id.number() - other.number()) }

// describe returns a text such as "Bcast (collective 3, 8 of float64, root 0)". messageBytes is the size of one of the
// call's messages, or unknownSize. It is shown instead of the count where there is none, or the digest may differ.
func (id callID) describe(root int32, typeID uint32, messageBytes int) string {
	details := []string{fmt.Sprint("collective ", id.number())}
	if id.count() > 0 && messageBytes < 1<<countBits {
		details = append(details, fmt.Sprintf("%d of %s", id.count(), typeName(typeID)))
	} else if messageBytes > 0 {
		details = append(details, fmt.Sprintf("a part of %d bytes of %s", messageBytes, typeName(typeID)))
	}
	if root != noRoot {
		details = append(details, fmt.Sprint("root ", root))
	}
	name, _ := id.kind().names()
	return fmt.Sprintf("%s (%s)", name, strings.Join(details, ", "))
}
