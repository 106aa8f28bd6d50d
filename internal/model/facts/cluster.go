package facts

import (
	"net/netip"
	"time"
)

// This file holds the facts about all hosts together, and about the network between them.

// A Cluster is the facts about a job's hosts.
type Cluster struct {
	Hosts     []Host      `json:"hosts"`
	Unreached []Unreached `json:"unreached,omitempty"`
	Paths     []Path      `json:"paths,omitempty"`
	Sampled   bool        `json:"sampled,omitempty"` // Paths leaves out some pairs
	Refusal   string      `json:"refusal,omitempty"` // why the ranks cannot be placed
	TriedMPI  bool        `json:"tried_mpi,omitempty"`
	MPILinked string      `json:"mpi_linked,omitempty"` // the name of the library that was tried
	MPIFailed string      `json:"mpi_failed,omitempty"`
}

// An Unreached is a host that could not be reached.
type Unreached struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// A Path is a connection from one host to an address of another, and how it fared. From and To are indexes into the
// Hosts of a Cluster.
type Path struct {
	From      int        `json:"from"`
	To        int        `json:"to"`
	Interface string     `json:"interface"` // of To; or ThroughMPI
	Address   netip.Addr `json:"address,omitzero"`
	Routed    bool       `json:"routed,omitempty"` // the hosts share no subnet, so any one of their paths will do

	Trouble   string        `json:"trouble,omitempty"`
	OnlyLarge bool          `json:"only_large,omitempty"` // small packets do pass
	Latency   time.Duration `json:"latency_ns,omitempty"` // one way; 0 if it was not timed
	Bandwidth float64       `json:"bytes_per_second,omitempty"`
}

// ThroughMPI is the Interface of a Path that the user's MPI library has chosen.
const ThroughMPI = "MPI"
