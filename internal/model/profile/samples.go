// Package profile holds the types that say where a job's time goes. It does no I/O.
//
// An agent answers a [Request] with its host's [Samples] (samples.go). Package timeuse joins those of all hosts into a
// [Profile] (profile.go), which is also what is saved as JSON and read back (check.go).
package profile

import (
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds what an agent is asked for, and what it answers.

// Tick is the shortest time between two samples. Ticks are counted from 1970, so that all hosts sample together.
const Tick = 10 * time.Millisecond

// The bounds on the time for which a running job can be watched.
const (
	MinSpan = 100 * time.Millisecond
	MaxSpan = 10 * time.Minute
)

// A Request asks a host for its samples.
type Request struct {
	Span    time.Duration // for how long to watch from now on; 0 for the whole run so far
	Stacks  StackMeans    // only with a Span
	Lines   time.Duration // how long it may take to find the lines of MPI calls
	JobSize int           // the larger the job, the less is sent of each rank
}

// The most that a host keeps, and sends.
const (
	MaxBins     = 64
	MaxInstants = 1024
	MaxStacks   = 40_000
)

// Limits are the most that a host sends: Stacks in all, and of the others for each rank.
type Limits struct{ Bins, Instants, Members, Calls, Stacks int }

// Limits divides what the whole job may send, for a host with so many ranks.
func (r Request) Limits(ranks int) Limits {
	const bins, instants, members, calls, stacks = 4 << 20, 8 << 20, 1 << 20, 1 << 15, 1 << 16
	part := func(ofJob, least, most int) int { return min(max(ofJob/max(r.JobSize, 1), least), most) }
	return Limits{
		Bins: part(bins, 16, MaxBins), Instants: part(instants, 32, MaxInstants), Members: part(members, 4, 32),
		Calls: part(calls, 0, 8), Stacks: part(stacks*ranks, 16, MaxStacks),
	}
}

// A StackMeans says how stacks may be taken.
type StackMeans int

// The means.
const (
	NoStacks StackMeans = iota
	WithoutStops
	AnyMeans
)

// Samples are what one host has seen of its ranks.
type Samples struct {
	Host  string
	Clock int64 // its own, in nanoseconds since 1970
	Ranks []RankSamples

	Bins, Instants Series
	Memory         []Memory // for each bin
	Members        []Member

	Frames []evidence.Frame
	Sites  []Site
	Stacks []StackSamples

	IsCrowded  bool // the user has put more ranks on it than it has CPUs
	HasStopped bool // it has stopped ranks for their stacks
	Gaps       []string
}

// A Series is Count periods of Step ticks each. Step is a power of two, and divides First.
type Series struct {
	First, Step int64
	Count       int
}

// Memory is what a host's ranks held at one time, in bytes.
type Memory struct {
	_              struct{} `cbor:",toarray"`
	Total, Largest int64
}

// RankSamples are one rank's. Its times are in seconds, and its shares are of the Span.
type RankSamples struct {
	_    struct{} `cbor:",toarray"`
	Rank int32

	Span       float32 // for how long it was seen between MPI_Init and MPI_Finalize
	InFinalize float32 // for how long it was seen in MPI_Finalize
	Count      int32   // to how many samples of equal weight InMPI is worth; with none, it is not known
	InMPI      float32 // a share
	Blur       float32 // the most of InMPI that the sampling may itself have caused
	FileIO     float32 // the part of InMPI in which it read or wrote a file by itself

	CPU, Denied, IO, Paging float32 // shares
	DeniedFor               float32 // for how long it has now been denied its CPU
	Rival                   *Rival  // what has denied it, if that is known
	PeakBytes               int64

	Outside  []byte // for each bin: the percentage of its time outside MPI, or NoSample
	Instants []byte // for each instant: an Instant
	Waits    []Wait
	Calls    []SiteShare
}

// NoSample marks a bin in which a rank was not seen.
const NoSample = 255

// A Rival is what takes a rank's CPU.
type Rival struct {
	Kind RivalKind `json:"kind"`
	Name string    `json:"name,omitempty"` // of a process
	Pid  int       `json:"pid,omitempty"`
}

// A RivalKind is a kind of Rival.
type RivalKind string

// The kinds.
const (
	OtherProcess RivalKind = "process"
	OtherRank    RivalKind = "rank"
	OwnThreads   RivalKind = "threads"
	Quota        RivalKind = "quota"
)

// An Instant is what a rank did at a moment at which all hosts took a sample.
type Instant byte

// An Instant of FirstWait+i stands for the rank's Waits[i]. It may have the flag Lasting.
const (
	Unseen Instant = iota
	Working
	FirstWait
	// Lasting says that the rank's calls take long enough to be compared with what other hosts saw.
	Lasting Instant = 1 << 7
)

// WaitIndex returns the index of the Wait, or a negative number if the rank did not wait.
func (i Instant) WaitIndex() int { return int(i&^Lasting) - int(FirstWait) }

// A Wait is the ranks that an MPI call may be waiting for.
type Wait []Target

// A Target is one member of a communicator, or all of them.
type Target struct {
	_       struct{} `cbor:",toarray"`
	Comm    uint32
	Peer    int32 // a comm rank, or AllMembers
	IsWhole bool  // the communicator has all ranks. A rank that is not listed as a Member has its own number there.
}

// AllMembers is the Peer of a collective, or of a wildcard.
const AllMembers = -1

// Anyone is the Target of a wait of which nothing more is known.
func Anyone() Target { return Target{Peer: AllMembers, IsWhole: true} }

// A Member is a rank's place in a communicator.
type Member struct {
	_              struct{} `cbor:",toarray"`
	Comm           uint32
	CommRank, Rank int32
}

// A Site is an MPI call at one place in the program.
type Site struct {
	_       struct{} `cbor:",toarray"`
	Call    string
	Frame   int32   // an index into Frames
	Seconds float32 // of all the host's ranks together
}

// A SiteShare is a rank's time at one of its host's Sites.
type SiteShare struct {
	_     struct{} `cbor:",toarray"`
	Site  int32
	Share float32
}

// StackSamples are the time that one rank has spent with one stack.
type StackSamples struct {
	_        struct{} `cbor:",toarray"`
	Rank     int32
	Frames   []int32 // indexes into Frames, the outermost first
	Location int32   // the frame that means most to the user
	InMPI    bool
	Seconds  float32
}
