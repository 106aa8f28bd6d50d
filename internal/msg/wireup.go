package msg

import (
	"time"

	"github.com/rankrun/rankrun/internal/idset"
)

// A Card is what peers may learn about a rank.
type Card struct {
	World    int
	Seat     Seat
	Hostname string
	HostID   int
	Data     []byte // what the rank committed, in the PMIx engine's form
}

// Proc names the card's rank.
func (c Card) Proc() Proc { return Proc{c.World, c.Seat.Rank} }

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

// A Call tells the job where to send the Reply to a request.
type Call struct {
	Host int
	ID   uint64
}

// Fetch asks for a rank's card. The job passes it to that rank's host.
type Fetch struct {
	sealed
	Call Call
	Proc Proc
	Wait bool // until the rank has committed or ended
}

// A Name is a value that a rank has published for the whole job.
type Name struct {
	Key   string
	Value []byte
	Owner Proc
	Once  bool // the first lookup removes it
}

// Publish adds names, none of which may exist.
type Publish struct {
	sealed
	Call  Call
	Names []Name
}

// Lookup asks for names. It waits up to Wait for all of them to be published.
type Lookup struct {
	sealed
	Call Call
	Keys []string
	Wait time.Duration
}

// Unpublish removes names: with no Keys, all that Owner published.
type Unpublish struct {
	sealed
	Call  Call
	Owner Proc
	Keys  []string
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
	Call   Call
	Parent Proc
	Apps   []SpawnApp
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
	Call   Call
	Result Result
	Card   *Card  // for Fetch
	Names  []Name // for Lookup
	World  int    // for Spawn
}
