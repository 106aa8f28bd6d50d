package msg

import (
	"time"

	"github.com/rankrun/rankrun/internal/idset"
)

// A ProcInfo is what peers may learn about a rank.
type ProcInfo struct {
	World      int
	Assignment Assignment
	Hostname   string
	HostID     int
	Data       []byte // what the rank committed, in the PMIx engine's form
}

// Proc names the card's rank.
func (c ProcInfo) Proc() Proc { return Proc{c.World, c.Assignment.Rank} }

// A Group is some ranks of one world.
type Group struct {
	World int
	Ranks idset.Set
}

// FenceIn says that all members on some hosts have entered a fence. Guards join those of their subtrees into one.
type FenceIn struct {
	sealed
	Key     string // the same on every host
	Members []Group
	Hosts   idset.Set
	Arrived int
	Records []byte `cbor:"-"` // what the members bring, in the form of package kvs
}

func (m *FenceIn) bulk() *[]byte { return &m.Records }

// FenceOut releases the oldest fence with this key.
type FenceOut struct {
	sealed
	Key     string
	Context uint64 // no other fence of the job gets this number
	Table   []byte `cbor:"-"` // all members' records, with an index
}

func (m *FenceOut) bulk() *[]byte { return &m.Table }

// A RequestID tells the job where to send the Reply to a request.
type RequestID struct {
	Host int
	ID   uint64
}

// Fetch asks for a rank's card. The job passes it to that rank's host.
type Fetch struct {
	sealed
	Request RequestID
	Proc    Proc
	Wait    bool // until the rank has committed or ended
}

// A PublishedName is a value that a rank has published for the whole job.
type PublishedName struct {
	Key   string
	Value []byte
	Owner Proc
	Once  bool // the first lookup removes it
}

// Publish adds names, none of which may exist.
type Publish struct {
	sealed
	Request RequestID
	Names   []PublishedName
}

// Lookup asks for names. It waits up to Wait for all of them to be published.
type Lookup struct {
	sealed
	Request RequestID
	Keys    []string
	Wait    time.Duration
}

// Unpublish removes names: with no Keys, all that Owner published.
type Unpublish struct {
	sealed
	Request RequestID
	Owner   Proc
	Keys    []string
}

// A SpawnApp is one program of an MPI_Comm_spawn.
type SpawnApp struct {
	Argv     []string
	Env      []string
	Dir      string
	Count    int
	Hosts    string   // as for --host
	Hostfile string   // a path on the launcher's host
	Ignored  []string // the request's settings that rankrun does not know
}

// Spawn asks for a new world.
type Spawn struct {
	sealed
	Request RequestID
	Parent  Proc
	Apps    []SpawnApp
}

// A Result is the outcome of a request.
type Result int

// The results.
const (
	OK Result = iota
	NotFound
	Duplicate
	TimedOut
	Refused
)

// Reply answers a request that has a Call.
type Reply struct {
	sealed
	Request RequestID
	Result  Result
	Info    *ProcInfo       // for Fetch
	Names   []PublishedName // for Lookup
	World   int             // for Spawn
}
