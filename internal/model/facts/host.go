package facts

import (
	"net/netip"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file holds the facts about one host.

// Basics are the facts that are cheap enough for every launch.
type Basics struct {
	Interfaces []Interface `json:"interfaces,omitempty"` // all but loopback
	Ports      []Port      `json:"rdma_ports,omitempty"`
	Limits     Limits      `json:"limits"`
	Shm        Room        `json:"shm"`
}

// A Host describes one host, as its ranks would find it.
type Host struct {
	Name     string `json:"name"`     // as the job calls it
	Hostname string `json:"hostname"` // as it calls itself
	Basics
	Ranks          int       `json:"ranks"`
	CPUs           idset.Set `json:"cpus"`
	Cores          int       `json:"cores"`
	GPUs           GPUs      `json:"gpus,omitzero"`
	Busy           []Process `json:"busy,omitempty"`
	Temp           Room      `json:"temp"`
	Directory      string    `json:"folder_trouble,omitempty"`   // why the working directory cannot be entered
	NeedsDirectory bool      `json:"folder_needed,omitempty"`    // ranks may not start in the home directory
	ReadOnly       bool      `json:"folder_read_only,omitempty"` // the working directory cannot be written
	Ptrace         string    `json:"ptrace_trouble,omitempty"`   // why ranks cannot be traced

	// Skew is a lower bound on how far its clock is from the launcher's. It is positive if the clock is ahead.
	Skew time.Duration `json:"skew_ns,omitempty"`

	Names []Name            `json:"names,omitempty"`
	Files []File            `json:"files,omitempty"`
	Env   map[string]string `json:"environment,omitempty"` // with Hidden for a value that may be secret
}

// Hidden replaces the value of every variable that is not known to be harmless.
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

// A Port is a port of an RDMA device, as sysfs describes it.
type Port struct {
	Name  string `json:"name"` // such as mlx5_0:1
	State string `json:"state"`
	Rate  string `json:"rate"`

	// LinkLayer is InfiniBand, Ethernet or Unknown. It is empty in a check that an earlier release has saved.
	LinkLayer string `json:"link_layer,omitempty"`
	Driver    string `json:"driver,omitempty"`
}

// The kinds of Port.
const (
	InfiniBand   = "InfiniBand"
	OmniPath     = "Omni-Path"
	EthernetRDMA = "Ethernet RDMA" // RoCE or iWARP
	EFA          = "EFA"
	OtherRDMA    = "RDMA"
)

// Kind returns the kind of network that the port is on.
func (p Port) Kind() string {
	switch {
	case p.Driver == "efa":
		return EFA
	case p.Driver == "hfi1": // Its link layer is given as InfiniBand.
		return OmniPath
	case p.LinkLayer == "InfiniBand":
		return InfiniBand
	case p.LinkLayer == "Ethernet":
		return EthernetRDMA
	}
	return OtherRDMA
}

func (p Port) String() string { return p.Name + " " + p.State + " at " + p.Rate }

// IsActive reports whether the port can carry traffic.
func (p Port) IsActive() bool { return p.State == "ACTIVE" }

// Room is the space of the file system that holds a directory, in bytes.
type Room struct {
	Path    string `json:"path"`
	Free    int64  `json:"free"`
	Size    int64  `json:"size"`
	Trouble string `json:"trouble,omitempty"` // why it cannot be written
}

// IsFull reports whether too little is free to be of use. It is false if the size is not known.
func (r Room) IsFull() bool { return r.Size > 0 && r.Free < 1<<20 }

// A Process is a process that keeps a CPU busy.
type Process struct {
	Pid  int    `json:"pid"`
	Name string `json:"name"`
	CPU  int    `json:"cpu"`
}

// A Name is a host name, with the addresses that it resolves to on the host that reports it.
type Name struct {
	Name      string       `json:"name"`
	Addresses []netip.Addr `json:"addresses"`
}

// A File is a program, a library that it loads, or the image that holds them.
type File struct {
	App     int    `json:"app"`
	Role    Role   `json:"role"`
	Name    string `json:"name"`
	Path    string `json:"path,omitempty"`
	Build   string `json:"build,omitempty"`   // identifies its contents
	Trouble string `json:"trouble,omitempty"` // why it cannot be loaded
	Image   string `json:"image,omitempty"`   // the container's image in which it was looked for
	Fix     string `json:"fix,omitempty"`     // for an image, the cure for Trouble if one is known
}

// A Role is what a File is to its job.
type Role string

// The roles.
const (
	Program    Role = "program"
	MPILibrary Role = "MPI library"
	Library    Role = "library"
	Image      Role = "image" // of a container
)
