// Package facts is what has been found out about a job's hosts and the network
// between them. Agents gather it, and the checks read it. A Host's JSON is a
// file format: fields may be added, but not changed. It holds no secret.
package facts

import (
	"math"
	"net/netip"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// Basics are the facts that are cheap enough for every launch.
type Basics struct {
	Interfaces []Interface `json:"interfaces,omitempty"` // all but loopback
	Ports      []Port      `json:"rdma_ports,omitempty"`
	Limits     Limits      `json:"limits"`
	Shm        Room        `json:"shm"`
}

// A Host is one host, as its ranks would find it.
type Host struct {
	Name     string `json:"name"`     // as the job calls it
	Hostname string `json:"hostname"` // as it calls itself
	Basics
	Ranks          int               `json:"ranks"`
	CPUs           idset.Set         `json:"cpus"`
	Cores          int               `json:"cores"`
	Busy           []Process         `json:"busy,omitempty"`
	Temp           Room              `json:"temp"`
	Directory      string            `json:"folder_trouble,omitempty"` // why the working directory cannot be entered
	NeedsDirectory bool              `json:"folder_needed,omitempty"`  // ranks do not fall back on their home
	ReadOnly       bool              `json:"folder_read_only,omitempty"`
	Ptrace         string            `json:"ptrace_trouble,omitempty"`
	Skew           time.Duration     `json:"skew_ns,omitempty"` // the least by which its clock is ahead of the launcher's
	Names          []Name            `json:"names,omitempty"`
	Files          []File            `json:"files,omitempty"`
	Env            map[string]string `json:"environment,omitempty"` // with Hidden for each value that is not known to be harmless
}

// Hidden stands for a value that might be a secret.
const Hidden = "(set)"

// An Interface is a network interface.
type Interface struct {
	Name      string         `json:"name"`
	Up        bool           `json:"up"`
	Carrier   bool           `json:"carrier"`
	MTU       int            `json:"mtu"`
	Addresses []netip.Prefix `json:"addresses"`
}

// Trouble says why the interface carries nothing, or is "".
func (i Interface) Trouble() string {
	switch {
	case !i.Up:
		return "is down"
	case !i.Carrier:
		return "is down: it has no carrier"
	}
	return ""
}

// A Port is one of an RDMA device's, as sysfs describes it.
type Port struct {
	Name  string `json:"name"` // such as mlx5_0:1
	State string `json:"state"`
	Rate  string `json:"rate"`
}

func (p Port) String() string { return p.Name + " " + p.State + " at " + p.Rate }

// IsActive reports whether the port can carry traffic.
func (p Port) IsActive() bool { return p.State == "ACTIVE" }

// A Limit is one of ulimit's, by the name that reports give it.
type Limit string

// The limits.
const (
	LockedMemory Limit = "locked memory"
	Descriptors  Limit = "file descriptors"
	Stack        Limit = "stack size"
	AddressSpace Limit = "address space"
	Data         Limit = "data size"
	Processes    Limit = "processes"
	FileSize     Limit = "file size"
)

// AllLimits returns the limits, those first that most often hang a job.
func AllLimits() []Limit {
	return []Limit{LockedMemory, Descriptors, Stack, AddressSpace, Data, Processes, FileSize}
}

// Limits holds the soft limits that ranks get. One that is absent is unlimited.
type Limits map[Limit]int64

// Of returns math.MaxInt64 for no limit.
func (l Limits) Of(limit Limit) int64 {
	if value, limited := l[limit]; limited {
		return value
	}
	return math.MaxInt64
}

// Room is the space in a directory.
type Room struct {
	Path    string `json:"path"`
	Free    int64  `json:"free"`
	Size    int64  `json:"size"`
	Trouble string `json:"trouble,omitempty"` // why it cannot be written
}

// IsFull also takes a directory that has too little room to be of use.
func (r Room) IsFull() bool { return r.Size > 0 && r.Free < 1<<20 }

// A Process is one that keeps a CPU busy.
type Process struct {
	Pid  int    `json:"pid"`
	Name string `json:"name"`
	CPU  int    `json:"cpu"`
}

// A Name is what a host takes the name of a host to mean.
type Name struct {
	Name      string       `json:"name"`
	Addresses []netip.Addr `json:"addresses"`
}

// A File is a program, or a library that it loads.
type File struct {
	App     int    `json:"app"`
	Role    Role   `json:"role"`
	Name    string `json:"name"`
	Path    string `json:"path,omitempty"`
	Build   string `json:"build,omitempty"`   // the same for files that are
	Trouble string `json:"trouble,omitempty"` // why it cannot be loaded
}

// A Role is what a File is to its job.
type Role string

// The roles.
const (
	Program    Role = "program"
	MPILibrary Role = "MPI library"
	Library    Role = "library"
)

// A Path is the way from one host to an address of another's. Hosts are indexes into a list of them.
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

// An Unreached is a host of which nothing is known.
type Unreached struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}
