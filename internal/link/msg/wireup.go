package msg

import (
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the messages that carry wire-up between the agents' key-value stores and the launcher's coordinator.

// FenceIn says that all members on some hosts have entered a fence. Guards join those of their subtrees into one.
type FenceIn struct {
	sealed
	Key     string // the same on every host
	Members []jobinfo.Group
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

// A RequestID tells the launcher where to send the Reply to a request.
type RequestID struct {
	Host int
	ID   uint64
}

// Fetch asks for a rank's ProcInfo. The launcher passes it to that rank's host.
type Fetch struct {
	sealed
	Request RequestID
	Proc    jobinfo.Proc
	Wait    bool // until the rank has committed or ended
}

// Publish adds names, none of which may exist.
type Publish struct {
	sealed
	Request RequestID
	Names   []jobinfo.PublishedName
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
	Owner   jobinfo.Proc
	Keys    []string
}

// Spawn asks for a new world.
type Spawn struct {
	sealed
	Request RequestID
	Parent  jobinfo.Proc
	Apps    []jobinfo.SpawnApp
	Presets []jobinfo.Pair // for the new world's key-value space

	// The parent's own launcher starts children whether or not slots are free, and its programs rely on that.
	IgnoresSlots bool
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

// Reply answers a request that has a RequestID.
type Reply struct {
	sealed
	Request RequestID
	Result  Result
	Info    *jobinfo.ProcInfo       // for Fetch
	Names   []jobinfo.PublishedName // for Lookup
	World   int                     // for Spawn
}
