package jobinfo

import "github.com/rankrun/rankrun/internal/base/idset"

// This file holds what an agent needs to start a world.

// A World is what all hosts know of one MPI_COMM_WORLD. It holds nothing per rank, unless its layout is irregular.
type World struct {
	ID       int
	Size     int
	Universe int // slots in the whole job
	Hosts    int
	AppSizes []int
	Layout   Layout

	// Only a spawned world has these.
	Parent  *Proc
	Presets []Pair // what a parent that speaks PMI-1 has put into the world's key-value space
}

// FirstRanks returns the lowest rank of each app.
func (w World) FirstRanks() []int {
	first := make([]int, len(w.AppSizes))
	for app := 1; app < len(first); app++ {
		first[app] = first[app-1] + w.AppSizes[app-1]
	}
	return first
}

// An Assignment is one rank's program, its numbers on its host, its CPUs and its GPUs.
type Assignment struct {
	Rank      int
	App       int
	LocalRank int // among the host's ranks of this world
	NodeRank  int // among the host's ranks of all worlds

	CPUs     idset.Set // nil if it is not bound
	Locality string    // of CPUs, in PMIx's form; its agent adds it
	GPUs     []int     // by their numbers on its host; nil unless the job has asked for GPUs
}

// An App is one program of a world.
type App struct {
	Argv       []string
	Dir        string
	DirGiven   bool     // if not, a host that lacks Dir uses the home directory
	Path       []string // directories to search before PATH
	Prefix     string   // an MPI installation to put first in the search paths
	Env        []string // from the launcher's environment
	EnvOnly    bool     // the user chose Env, so the agent adds only what its host owns
	Set        []string // variables that win over all others
	Chosen     []string // variables that the user's parameter files stand for
	Interfaces []string // those of them that choose interfaces, with their values
	IsForPALS  bool     // its ranks are also told their numbers in the variables of Cray's launcher
}

// A Terminal is the size of a screen.
type Terminal struct{ Rows, Columns uint16 }

// A Network keeps ranks off a host's interfaces whose addresses other hosts have too. It is zero if there is none.
type Network struct {
	Avoid, Use []string
	Ports      []string // of RDMA devices
}

// A Recorder is what a host needs to record its ranks' calls.
type Recorder struct {
	Path      string // on the launcher's host; empty if it has no file there
	Image     []byte `cbor:"-"` // empty if there is no recorder
	WhyNone   string // why there is none
	SyncEvery int    // a barrier goes before every so many collectives; 0 for never

	IsStrict     bool // the Image is the library with the checks of --strict
	Suppressions []Suppression
}

// NeededBy returns an option under which the ranks hang unless all of them have the recorder, or "".
func (r Recorder) NeededBy() string {
	switch {
	case r.IsStrict:
		return "--strict"
	case r.SyncEvery > 0:
		return "--sync-collectives"
	}
	return ""
}

// A Suppression is one line of a file of errors that the user accepts.
type Suppression struct{ Class, Field, Pattern string }

// A Place is an address in a rank, or a site in its Python.
type Place struct {
	Proc    Proc
	Address uint64
}
