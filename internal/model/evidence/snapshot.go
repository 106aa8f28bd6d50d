package evidence

import (
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file holds a snapshot, its hosts and their groups of ranks.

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
	Checks   []string      `json:"checks,omitempty"`   // what a check of the hosts has found
	End      *End          `json:"end,omitempty"`      // nil while the job runs
	TimeUse  string        `json:"time_use,omitempty"` // the main line of the whole run's profile

	// IsUnbuffered says that --strict has made every standard send wait for its receive, and every collective for all.
	IsUnbuffered bool `json:"unbuffered,omitempty"`

	// Spawned are the further worlds of the job. They have only a Number, a Size, their Hosts and the times.
	Spawned []Snapshot `json:"spawned,omitempty"`
	Number  int        `json:"world,omitempty"` // of a spawned world, from 2
}

// A Gap says what evidence is missing, and why.
type Gap struct {
	Ranks idset.Set `json:"ranks,omitempty"` // none if it concerns the whole job
	Text  string    `json:"text"`
}

// A Host is one agent's part of a Snapshot. Ranks that are alike share one Group.
type Host struct {
	Name    string    `json:"name"`
	Ranks   idset.Set `json:"ranks"`
	Pids    []int     `json:"pids,omitempty"`         // in the order of Ranks; 0 for one that has ended
	CPUs    int       `json:"cpus,omitempty"`         // how many its ranks may use between them
	Library string    `json:"library,omitempty"`      // the MPI library's name and version
	CPU     string    `json:"cpu_model,omitempty"`    // only in the look after a failure
	Memory  int64     `json:"memory_bytes,omitempty"` // the most that one rank has written to; only with stacks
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
	Peers []int32       `json:"peers,omitempty"` // comm ranks: for each rank in turn, one for each of Posted
	Still time.Duration `json:"still_ns"`        // how long none of them has made progress

	// RaisedAt is when the first of them has ended with its Exception, in nanoseconds since 1970.
	RaisedAt int64 `json:"raised_at_ns,omitempty"`

	// Recent and Inner are those of the group's first rank. The others have made the same calls, and if Exact, also
	// with the same peers and sizes.
	Exact  bool    `json:"exact,omitempty"`
	Recent []Call  `json:"recent,omitempty"` // the latest last; it may not have returned
	Inner  []Frame `json:"inner,omitempty"`  // inside the MPI call, the innermost last
}
