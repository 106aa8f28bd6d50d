package msg

import (
	"time"

	"github.com/rankrun/rankrun/internal/facts"
	"github.com/rankrun/rankrun/internal/idset"
)

// These messages are how a job checks its hosts.

// Examine asks for a host's facts. Examined answers it.
type Examine struct {
	sealed
	ID    int
	Brief bool // only what may explain a stuck job
	Apps  []App
	Pid   int // of another launcher's rank, whose environment stands for that of Apps
	CPUs  idset.Set
	Names []string // to resolve
}

// Examined is a host's facts, less those that the job knows.
type Examined struct {
	sealed
	ID   int
	Host facts.Host
}

// Listen has a host answer the other hosts' Tries. Listening answers it.
type Listen struct {
	sealed
	ID    int
	Token string
	Host  int // its number in this check
	Life  time.Duration
}

// Listening tells where.
type Listening struct {
	sealed
	ID    int
	Port  int
	Clock int64 // nanoseconds since 1970
}

// TestPaths has a host try some paths. Tried answers it.
type TestPaths struct {
	sealed
	ID    int
	Token string
	Paths []facts.Path
	Ports []int // for each of Paths
	Timed bool
}

// PathsTested returns them, filled in.
type PathsTested struct {
	sealed
	ID    int
	Paths []facts.Path
}

// Loaded names the build of a program that a host starts, or of an MPI library that a rank has loaded.
type Loaded struct {
	sealed
	File facts.File
}

// An Answer is a message that belongs to a question.
type Answer interface {
	Message
	Question() int
}

// Question implements Answer.
func (m *Examined) Question() int { return m.ID }

// Question implements Answer.
func (m *Listening) Question() int { return m.ID }

// Question implements Answer.
func (m *PathsTested) Question() int { return m.ID }

// Question implements Answer.
func (m *Surveyed) Question() int { return m.ID }

// Question implements Answer.
func (m *ForeignJobs) Question() int { return m.ID }
