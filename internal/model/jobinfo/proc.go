// Package jobinfo holds the types that describe a job and its ranks: which worlds and programs it has, and what each
// rank has been assigned. The launcher, the agents and the wire-up protocols all use them, and messages carry them.
// It has no behaviour beyond printing and naming them.
package jobinfo

import (
	"cmp"
	"fmt"
)

// FirstWorld numbers the ranks of the command line. Each MPI_Comm_spawn makes a further world.
const FirstWorld = 1

// A Proc names one rank of a job.
type Proc struct{ World, Rank int }

func (p Proc) String() string {
	if p.World == FirstWorld {
		return fmt.Sprintf("rank %d", p.Rank)
	}
	return fmt.Sprintf("rank %d of spawned job %d", p.Rank, p.World)
}

// SpawnedWorld returns the number of the rank's world, or 0 if that is the first.
func (p Proc) SpawnedWorld() int {
	if p.World == FirstWorld {
		return 0
	}
	return p.World
}

// A Stage is how far a rank has come.
type Stage int

// The stages, in order.
const (
	BeforeInit Stage = iota
	InMPI
	Finalized
)

// A Library is an MPI library that was seen in a rank which had not called in.
type Library struct {
	Path   string // empty if none was seen
	CutOff bool   // its process lacks the variables that lead to the agent
}

// A Stream is one of a rank's outputs.
type Stream byte

// The streams.
const (
	Stdout Stream = iota
	Stderr
)

func (s Stream) String() string {
	if s == Stderr {
		return "stderr"
	}
	return "stdout"
}

// Compare orders ranks by their worlds, and then by their numbers.
func (p Proc) Compare(other Proc) int { return cmp.Or(p.World-other.World, p.Rank-other.Rank) }
