package jobinfo

import "github.com/rankrun/rankrun/internal/base/idset"

// This file holds what ranks exchange through wire-up.

// A ProcInfo is what peers may learn about a rank.
type ProcInfo struct {
	World      int
	Assignment Assignment
	Hostname   string
	HostID     int
	Data       []byte // what the rank committed, in the PMIx engine's form
}

// Proc names the rank.
func (c ProcInfo) Proc() Proc { return Proc{c.World, c.Assignment.Rank} }

// A Group is some ranks of one world.
type Group struct {
	World int
	Ranks idset.Set
}

// A PublishedName is a value that a rank has published for the whole job.
type PublishedName struct {
	Key   string
	Value []byte
	Owner Proc
	Once  bool // the first lookup removes it
}

// A Pair is a key and a value of PMI-1.
type Pair struct{ Key, Value string }

// A SpawnApp is one program of an MPI_Comm_spawn.
type SpawnApp struct {
	Argv     []string
	Env      []string
	Dir      string
	Path     []string // directories to search before those of its parent
	Count    int
	Hosts    string   // as for --host
	Hostfile string   // a path on the launcher's host
	Ignored  []string // the request's settings that rankrun does not know
}
